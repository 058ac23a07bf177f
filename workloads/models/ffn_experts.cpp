// A mixture of experts: a router, the routed experts, and any that all tokens share.

#include "workloads/models/layers.hpp"
#include "workloads/ops/moe/routing.hpp"

namespace tilesim {

namespace {

void add_routed(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Experts& experts = model.experts;
  const LinearFormat format = builder.precision.format_of(Module::experts);
  const Use scores = builder.linear(
      "router", {model.hidden, experts.count, builder.precision.plain, model.bias.router}, input);
  const Moe moe{builder.tokens,       model.hidden, experts.intermediate, experts.count, experts.top_k, 1,
                builder.step.routing, format.dtype, format.weight_dtype};
  const double share = active_experts(moe) / as_double(experts.count);
  const auto active = [&](const Use& all) { return part_of(all, {}, all.bytes * share); };
  const Dim width(experts.intermediate, 1, Split::expert);
  Uses reads{input,
             active(builder.weights("experts.gate_up", {experts.count, model.hidden, 2 * width}, format)),
             active(builder.weights("experts.down", {experts.count, width, model.hidden}, format)), scores};
  if (model.bias.ffn) {
    reads.push_back(
        active(builder.plain_weights("experts", "bias", {experts.count, 2 * width + model.hidden})));
  }
  builder.add("experts", moe, std::move(reads), {output});
}

void add_shared(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Use shared = builder.activations("shared_out", model.hidden);
  add_mlp(builder, "shared_", model.experts.shared_intermediate, Module::shared_experts, input, shared);
  Uses reads{output, shared};
  if (model.experts.shared_gate) {
    reads.push_back(builder.linear("shared_gate", {model.hidden, 1, builder.precision.plain}, input));
  }
  builder.row_op("shared_add", RowKind::add, model.hidden, std::move(reads), {output});
}

}  // namespace

void add_experts(Builder& builder, const Use& input, const Use& output) {
  add_routed(builder, input, output);
  if (builder.model.experts.shared_intermediate > 0) add_shared(builder, input, output);
}

}  // namespace tilesim
