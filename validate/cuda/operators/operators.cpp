#include "operators/operators.hpp"

#include <algorithm>
#include <cmath>

#include "host/mapping.hpp"
#include "operators/microbenchmarks.hpp"

namespace tilesim::probe {
namespace {

constexpr int kRopePositions = 4096;

Step make_gemm(const Shape& shape, const Backend& backend) {
  const int64_t rows = int64_t{shape.batch} * shape.m;
  // Weights are scaled to keep sums within fp16's range. In fp8 that would make them underflow.
  const bool fp8 = shape.dtype == Dtype::kFp8;
  const double deviation = fp8 ? 1 : 1 / std::sqrt(shape.k);
  const int multiple = backend.row_multiple;
  return gemm_step("gemm", backend, shape.batch, Tensor::random(shape.dtype, rows, shape.k, 1, multiple),
                   Tensor::random(shape.dtype, int64_t{shape.batch} * shape.n, shape.k, deviation, multiple),
                   Tensor(fp8 ? Dtype::kBf16 : shape.dtype, rows, shape.n, multiple));
}

Step make_attention(const Shape& shape, const Backend& backend) {
  const AttentionShape& attention = shape.attention;
  const int tokens = attention.batch * attention.q_len, width = attention.heads * attention.head_dim;
  return attention_step(backend, attention,
                        {Tensor::random(shape.dtype, tokens, width), random_kv_cache(shape.dtype, attention),
                         random_kv_cache(shape.dtype, attention), Tensor(shape.dtype, tokens, width)});
}

Step make_row_operator(const Shape& shape) {
  const Tensor out(shape.dtype, shape.rows, shape.cols);
  if (shape.op == Op::kSiluMul) {
    const int64_t half = round_up(shape.cols, kChunk);
    const Tensor both = Tensor::random(shape.dtype, shape.rows, 2 * half);
    return row_step("silu_mul", shape.op, both.columns(0, shape.cols), both.columns(half, shape.cols), out);
  }
  return row_step("the kernel", shape.op, Tensor::random(shape.dtype, shape.rows, shape.cols),
                  Tensor::random(shape.dtype, shape.op == Op::kAdd ? shape.rows : 2, shape.cols), out);
}

}  // namespace

Backend own_backend(const Shape& shape, int cores) {
  Backend backend;
  backend.gemm = [=](const GemmArgs& args) -> Launch {
    const int footprint = choose_gemm(args.batch, args.m, args.n, shape.mapping, cores).footprint;
    return [=](Stream stream) { launch_gemm(args, footprint, stream); };
  };
  backend.attention = [=, scratch = backend.scratch](const AttentionArgs& args) {
    return shape.standard_attention ? standard_attention(args, *scratch)
                                    : flash_attention(args, shape.mapping, cores, *scratch);
  };
  return backend;
}

std::vector<Step> make_steps(const Shape& shape, const Backend& backend, int cores, int64_t passes) {
  if (is_collective(shape.op)) throw std::logic_error("a collective is not one device's work");
  if (shape.op == Op::kGemm) return {make_gemm(shape, backend)};
  if (shape.op == Op::kAttention) return {make_attention(shape, backend)};
  if (shape.op == Op::kLayer) return layer_steps(shape, backend);
  if (shape.op == Op::kCopy) return {copy_step(shape.bytes / 2)};
  if (shape.op == Op::kRead) return {read_step(shape.bytes, passes, cores)};
  if (shape.op == Op::kRope) {
    return {rope_step(Tensor::random(shape.dtype, shape.rows, shape.cols), shape.attention.head_dim, 1,
                      std::min(shape.rows, kRopePositions))};
  }
  return {make_row_operator(shape)};
}

}  // namespace tilesim::probe
