#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/mapping.hpp"
#include "kernels/footprints.hpp"
#include "operators/operators.hpp"

namespace tilesim::probe {
namespace {

AttentionArgs arguments(const AttentionShape& shape, const AttentionTensors& tensors) {
  return {shape,           tensors.q.dtype(), tensors.q.matrix(), tensors.out.matrix(), tensors.k.data(),
          tensors.v.data()};
}

// One query against the keys and values of its head. Random scores are too small to overflow a double.
Numbers attend(const AttentionShape& shape, int64_t token, const Numbers& query, const Numbers& keys,
               const Numbers& values) {
  const int64_t dim = shape.head_dim, position = shape.kv_len - shape.q_len + token;
  Numbers out(dim);
  double total = 0;
  for (int64_t key = 0; key < shape.kv_len; ++key) {
    if (shape.causal && key > position) continue;
    if (shape.window > 0 && position - key >= shape.window) continue;
    const double score = std::inner_product(query.begin(), query.end(), keys.begin() + key * dim, 0.0);
    const double weight = std::exp(score / std::sqrt(shape.head_dim));
    total += weight;
    for (int64_t i = 0; i < dim; ++i) out[i] += weight * values[key * dim + i];
  }
  for (double& value : out) value /= total;
  return out;
}

}  // namespace

Tensor random_kv_cache(Dtype dtype, const AttentionShape& shape) {
  return Tensor::random(dtype, int64_t{shape.batch} * shape.kv_heads * shape.kv_len, shape.head_dim);
}

Step attention_step(const Backend& backend, const AttentionShape& shape, const AttentionTensors& tensors) {
  const auto expect = [=](Coverage coverage) {
    const int64_t dim = shape.head_dim;
    // Scores and weights are rounded on the way, as well as the output.
    const double tolerance = 2 * tolerance_of(tensors.out.dtype());
    std::vector<Expected> rows;
    for (const int64_t picked : pick(coverage, int64_t{shape.batch} * shape.heads, 4)) {
      const int64_t batch = picked / shape.heads, head = picked % shape.heads;
      const int64_t first_key =
          (batch * shape.kv_heads + head / (shape.heads / shape.kv_heads)) * shape.kv_len;
      const Numbers keys = tensors.k.read(first_key, 0, shape.kv_len * dim);
      const Numbers values = tensors.v.read(first_key, 0, shape.kv_len * dim);
      for (const int64_t token : pick(coverage, shape.q_len, 8)) {
        const int64_t row = batch * shape.q_len + token;
        const Numbers query = tensors.q.read(row, head * dim, dim);
        rows.push_back(
            expect_run(tensors.out, row, head * dim, attend(shape, token, query, keys, values), tolerance));
      }
    }
    return rows;
  };
  return {"attention", backend.attention(arguments(shape, tensors)), expect};
}

Step kv_write_step(const AttentionShape& shape, const AttentionTensors& tensors, const Tensor& keys,
                   const Tensor& values) {
  const AttentionArgs args = arguments(shape, tensors);
  const auto expect = [=](Coverage coverage) {
    const int64_t dim = shape.head_dim;
    std::vector<Expected> rows;
    for (const int64_t row : pick(coverage, keys.rows(), 8)) {
      const int64_t position = shape.kv_len - shape.q_len + row % shape.q_len;
      for (const int64_t head : pick(coverage, shape.kv_heads, 4)) {
        const int64_t slot = (row / shape.q_len * shape.kv_heads + head) * shape.kv_len + position;
        rows.push_back(expect_run(tensors.k, slot, 0, keys.read(row, head * dim, dim), 0));
        rows.push_back(expect_run(tensors.v, slot, 0, values.read(row, head * dim, dim), 0));
      }
    }
    return rows;
  };
  return {"kv_write", [=](Stream stream) { launch_kv_write(args, keys.matrix(), values.matrix(), stream); },
          expect};
}

Launch flash_attention(const AttentionArgs& args, const Mapping& pinned, int cores, Scratch& scratch) {
  const Choice choice = choose_attention(args, pinned, cores);
  const int splits = choice.mapping.split;
  const int64_t slots = splits == 1 ? 1 : int64_t{args.batch} * args.q_len * args.heads * splits;
  const Tensor partial = scratch.try_emplace("partial", Dtype::kFp32, slots, args.head_dim).first->second;
  const Tensor log_sum_exp = scratch.try_emplace("log_sum_exp", Dtype::kFp32, 1, slots, 1).first->second;
  return [=](Stream stream) {
    launch_flash_attention(args, choice.footprint, {splits, partial.data<float>(), log_sum_exp.data<float>()},
                           stream);
  };
}

// Three kernels, with every score written to memory and read back twice; the masked ones too.
Launch standard_attention(const AttentionArgs& args, Scratch& scratch) {
  const int64_t rows = int64_t{args.batch} * args.heads * args.q_len;
  const Tensor scores = scratch.try_emplace("scores", args.dtype, rows, args.kv_len).first->second;
  const Tensor weights = scratch.try_emplace("weights", args.dtype, rows, args.kv_len).first->second;
  const auto by_token = [=](Matrix matrix) {
    return BatchedMatrix{matrix, args.q_len * matrix.pitch, args.head_dim};
  };
  const auto by_head = [](Matrix matrix, int64_t heads, int64_t length) {
    return BatchedMatrix{matrix, heads * length * matrix.pitch, length * matrix.pitch};
  };
  const auto cache = [&](void* data) { return by_head({data, args.head_dim}, args.kv_heads, args.kv_len); };
  const auto square = [&](const Tensor& tensor) { return by_head(tensor.matrix(), args.heads, args.q_len); };
  const int group = args.heads / args.kv_heads;
  const GemmArgs first{args.dtype, args.q_len, args.kv_len,      args.head_dim, args.batch,
                       args.heads, group,      by_token(args.q), cache(args.k), square(scores)};
  const GemmArgs second{args.dtype, args.q_len, args.head_dim,   args.kv_len,   args.batch,
                        args.heads, group,      square(weights), cache(args.v), by_token(args.out)};
  const ScoreMask mask{1 / std::sqrt(static_cast<float>(args.head_dim)), args.causal, args.q_len,
                       args.window};
  return [=](Stream stream) {
    launch_gemm(first, kScoresGemm, stream);
    launch_softmax({args.dtype, rows, args.kv_len, scores.matrix(), {}, weights.matrix()}, mask, stream);
    launch_values_gemm(second, stream);
  };
}

}  // namespace tilesim::probe
