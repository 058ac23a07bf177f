#include <cmath>

#include "operators/operators.hpp"

namespace tilesim::probe {

std::vector<Step> layer_steps(const Shape& shape, const Backend& backend) {
  const AttentionShape& attention = shape.attention;
  const int tokens = attention.batch * attention.q_len, hidden = shape.hidden, inner = shape.intermediate;
  const int q_width = attention.heads * attention.head_dim,
            kv_width = attention.kv_heads * attention.head_dim;
  std::vector<Step> steps;

  // Each operator gets its own output, so that repeating the layer repeats the same numbers.
  Scratch& activations = *backend.scratch;
  const auto output = [&](const char* name, int64_t width) {
    return activations.try_emplace(name, shape.dtype, tokens, width).first->second;
  };
  const auto project = [&](const char* name, const Tensor& x, int width) {
    Tensor out = output(name, width);
    const Tensor weights = Tensor::random(shape.dtype, width, x.cols(), 1 / std::sqrt(x.cols()));
    steps.push_back(gemm_step(name, backend, 1, x, weights, out));
    return out;
  };
  const auto apply = [&](const char* name, Op op, const Tensor& x, const Tensor& y) {
    Tensor out = output(name, x.cols());
    steps.push_back(row_step(name, op, x, y, out));
    return out;
  };
  const auto norm = [&](const char* name, const Tensor& x) {
    return apply(name, Op::kRmsnorm, x, Tensor::random(shape.dtype, 1, hidden));
  };

  if (!activations.contains("input"))
    activations.emplace("input", Tensor::random(shape.dtype, tokens, hidden));
  const Tensor input = activations.at("input");
  const Tensor qkv = project("qkv_proj", norm("attn_norm", input), q_width + 2 * kv_width);
  steps.push_back(rope_step(qkv.columns(0, q_width + kv_width), attention.head_dim,
                            attention.kv_len - attention.q_len, attention.q_len));
  const AttentionTensors tensors{qkv.columns(0, q_width), random_kv_cache(shape.dtype, attention),
                                 random_kv_cache(shape.dtype, attention), output("attention", q_width)};
  steps.push_back(kv_write_step(attention, tensors, qkv.columns(q_width, kv_width),
                                qkv.columns(q_width + kv_width, kv_width)));
  steps.push_back(attention_step(backend, attention, tensors));
  const Tensor residual = apply("attn_residual", Op::kAdd, input, project("o_proj", tensors.out, hidden));

  const Tensor gate_up = project("gate_up_proj", norm("ffn_norm", residual), 2 * inner);
  const Tensor activated =
      apply("activation", Op::kSiluMul, gate_up.columns(0, inner), gate_up.columns(inner, inner));
  apply("ffn_residual", Op::kAdd, residual, project("down_proj", activated, hidden));
  return steps;
}

}  // namespace tilesim::probe
