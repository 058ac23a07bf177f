// A layer's feed-forward network: dense, or a mixture of experts.
#include "workloads/graph/builder.hpp"
#include "workloads/graph/routing.hpp"

namespace tilesim {
namespace {

RowKind activation_kind(const Model& model) {
  if (model.gated) return RowKind::silu_mul;
  // An ungated SiLU costs what GELU does: one transcendental for each element.
  return model.activation == Activation::relu ? RowKind::relu : RowKind::gelu;
}

void add_ffn(Builder& builder, const std::string& prefix, Count width, Module module, const Use& input,
             const Use& output) {
  const Model& model = builder.model;
  const LinearFormat format = builder.precision.format_of(module);
  const auto up = [&](const char* name, Count outputs) {
    return builder.linear(prefix + name, {model.hidden, outputs, format, model.bias.ffn}, input);
  };
  std::vector<Use> raised;
  if (model.gated && builder.merged_projections) {
    raised.push_back(up("gate_up_proj", 2 * width));
  } else {
    if (model.gated) raised.push_back(up("gate_proj", width));
    raised.push_back(up("up_proj", width));
  }
  const Use activated = builder.activations(prefix + "activated", width);
  builder.row_op(prefix + "activation", activation_kind(model), width, std::move(raised), {activated})
      .spelled_out = model.activation == Activation::gelu_new;
  builder.linear(prefix + "down_proj", {width, model.hidden, format, model.bias.ffn}, activated, output);
}

void add_routed(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Experts& experts = model.experts;
  const LinearFormat format = builder.precision.format_of(Module::experts);
  const Use scores = builder.linear(
      "router", {model.hidden, experts.count, builder.precision.plain, model.bias.router}, input);
  const Moe moe{builder.tokens,       model.hidden, experts.intermediate, experts.count, experts.top_k, 1,
                builder.step.routing, format.dtype, format.weight_dtype};
  const double share = active_experts(moe) / product(experts.count);
  const auto active = [&](const Use& all) { return part_of(all, {}, all.bytes * share); };
  const double matrix = product(experts.count, model.hidden, experts.intermediate);
  std::vector<Use> reads{input, active(builder.weights("experts.gate_up", 2 * matrix, format)),
                         active(builder.weights("experts.down", matrix, format)), scores};
  if (model.bias.ffn) {
    const double biases = product(experts.count, 2 * experts.intermediate + model.hidden);
    reads.push_back(active(builder.plain_weights("experts", "bias", biases)));
  }
  builder.add("experts", moe, std::move(reads), {output});
}

void add_shared(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Use shared = builder.activations("shared_out", model.hidden);
  add_ffn(builder, "shared_", model.experts.shared_intermediate, Module::shared_experts, input, shared);
  std::vector<Use> reads{output, shared};
  if (model.experts.shared_gate) {
    reads.push_back(builder.linear("shared_gate", {model.hidden, 1, builder.precision.plain}, input));
  }
  builder.row_op("shared_add", RowKind::add, model.hidden, std::move(reads), {output});
}

}  // namespace

void add_dense_ffn(Builder& builder, const Use& input, const Use& output) {
  builder.component = Component::ffn;
  add_ffn(builder, "", builder.model.intermediate, Module::ffn, input, output);
}

void add_experts(Builder& builder, const Use& input, const Use& output) {
  builder.component = Component::ffn;
  add_routed(builder, input, output);
  if (builder.model.experts.shared_intermediate > 0) add_shared(builder, input, output);
}

}  // namespace tilesim
