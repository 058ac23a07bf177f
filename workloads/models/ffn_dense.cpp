// A dense feed-forward network.

#include "workloads/models/layers.hpp"

namespace tilesim {

void add_mlp(Builder& builder, const std::string& prefix, Count width, std::array<Matrix, 3> gate_up_down,
             const Use& input, const Use& output) {
  const Model& model = builder.model;
  const LinearFormat gate = builder.format_of(gate_up_down[0]);
  const LinearFormat up = builder.format_of(gate_up_down[1]);
  const Dim inner(width, 1, Split::tensor);
  const auto raise = [&](const char* name, const Dim& outputs, const LinearFormat& format) {
    return builder.linear(prefix + name, {model.hidden, outputs, format, model.bias.ffn}, input);
  };
  Uses raised;
  if (model.gated && builder.merged_projections && gate == up) {
    raised.push_back(raise("gate_up_proj", 2 * inner, up));
  } else {
    if (model.gated) raised.push_back(raise("gate_proj", inner, gate));
    raised.push_back(raise("up_proj", inner, up));
  }
  // An ungated SiLU costs what GELU does: one transcendental for each element.
  const RowKind kind = model.gated                            ? RowKind::silu_mul
                       : model.activation == Activation::relu ? RowKind::relu
                                                              : RowKind::gelu;
  const Use activated = builder.activations(prefix + "activated", inner);
  builder.add(prefix + "activation",
              RowOp{kind,
                    builder.tokens,
                    width,
                    builder.precision.plain.dtype,
                    {},
                    model.activation == Activation::gelu_new},
              std::move(raised), {activated});
  builder.linear(prefix + "down_proj",
                 {inner, model.hidden, builder.format_of(gate_up_down[2]), model.bias.ffn}, activated,
                 output);
}

void add_dense_ffn(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const bool doubled = builder.kind.shares_cache && model.shared_cache.double_ffn;
  add_mlp(builder, "", (doubled ? 2 : 1) * model.intermediate, {Matrix::gate, Matrix::up, Matrix::down},
          input, output);
}

}  // namespace tilesim
