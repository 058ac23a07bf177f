// A dense feed-forward network.

#include "workloads/models/layers.hpp"

namespace tilesim {

void add_mlp(Builder& builder, const std::string& prefix, Count width, Module module, const Use& input,
             const Use& output) {
  const Model& model = builder.model;
  const LinearFormat format = builder.precision.format_of(module);
  const Dim inner(width, 1, Split::tensor);
  const auto up = [&](const char* name, const Dim& outputs) {
    return builder.linear(prefix + name, {model.hidden, outputs, format, model.bias.ffn}, input);
  };
  Uses raised;
  if (model.gated && builder.merged_projections) {
    raised.push_back(up("gate_up_proj", 2 * inner));
  } else {
    if (model.gated) raised.push_back(up("gate_proj", inner));
    raised.push_back(up("up_proj", inner));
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
  builder.linear(prefix + "down_proj", {inner, model.hidden, format, model.bias.ffn}, activated, output);
}

void add_dense_ffn(Builder& builder, const Use& input, const Use& output) {
  add_mlp(builder, "", builder.model.intermediate, Module::ffn, input, output);
}

}  // namespace tilesim
