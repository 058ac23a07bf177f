// A mixture of experts: a router, the routed experts, and any that all tokens share.

#include "workloads/models/layers.hpp"
#include "workloads/ops/moe/routing.hpp"

namespace tilesim {

namespace {

void add_routed(Builder& builder, const Use& scores, Count hidden, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Experts& experts = model.experts;
  const LinearFormat format = builder.format_of(Matrix::experts_up);
  const Moe moe{.tokens = builder.tokens,
                .hidden = hidden,
                .intermediate = experts.intermediate,
                .experts = experts.count,
                .top_k = experts.top_k,
                .routing = builder.step.routing,
                .dtype = format.dtype,
                .weight_dtype = format.weight_dtype,
                .gated = model.gated,
                .groups = experts.groups,
                .top_groups = experts.top_groups,
                .decoding = builder.step.phase == Phase::decode ||
                            std::ranges::max(builder.sequences, {}, &Sequences::q_len).q_len == 1};
  const double share = active_experts(moe) / as_double(experts.count);
  const auto active = [&](const Use& all) { return part_of(all, {}, all.bytes * share); };
  const Dim width(experts.intermediate, 1, Split::expert);
  const Dim raised = moe.up_matrices() * width;
  Uses reads{input, active(builder.weights("experts.gate_up", {experts.count, hidden, raised}, format)),
             active(builder.weights("experts.down", {experts.count, width, hidden},
                                    builder.format_of(Matrix::experts_down))),
             scores};
  if (model.bias.ffn) {
    reads.push_back(active(builder.plain_weights("experts", "bias", {experts.count, raised + hidden})));
  }
  builder.add("experts", moe, std::move(reads), {output});
}

// Tokens are narrowed before they go to their experts, and widened again after the sum.
void add_latent_routed(Builder& builder, const Use& scores, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Count latent = model.experts.latent;
  const LinearFormat format = builder.format_of(Matrix::latent);
  const Use narrowed =
      builder.linear("latent_down_proj", {model.hidden, latent, format, model.bias.ffn}, input);
  const Use summed = builder.activations("experts.out", latent);
  add_routed(builder, scores, latent, narrowed, summed);
  builder.linear("latent_up_proj", {latent, model.hidden, format, model.bias.ffn}, summed, output);
}

Use add_shared(Builder& builder, const Use& input) {
  const Model& model = builder.model;
  const Use shared = builder.activations("shared_out", model.hidden);
  std::vector<Operator>& ops = builder.graph.segments.back().ops;
  const std::size_t first = ops.size();
  add_mlp(builder, "shared_", model.experts.shared_intermediate,
          {Matrix::shared_up, Matrix::shared_up, Matrix::shared_down}, input, shared);
  // A few tokens leave most cores idle in both branches.
  for (Operator& op : std::span(ops).subspan(first))
    op.stream = builder.tokens <= builder.shared_stream_tokens && !model.experts.own_norms ? 1 : 0;
  if (model.experts.own_norms) {
    // A norm needs the whole sum, so each of the two is reduced by itself.
    builder.last().output = Output::partial_sum;
    builder.norm("shared_norm", shared, shared, model.hidden);
  }
  return shared;
}

void add_up(Builder& builder, const Use& input, const Use& shared, const Use& output) {
  const Model& model = builder.model;
  Uses reads{output, shared};
  if (model.experts.shared_gate) {
    reads.push_back(builder.linear("shared_gate", {model.hidden, 1, builder.precision.plain}, input));
  }
  builder.row_op("shared_add", RowKind::add, model.hidden, std::move(reads), {output});
}

}  // namespace

void add_experts(Builder& builder, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const auto own_input = [&](const std::string& name) {
    if (!model.experts.own_norms) return input;
    const Use normed = builder.activations(name + ".out", model.hidden);
    builder.norm(name, input, normed, model.hidden);
    return normed;
  };
  // Engines launch it first, so it does not hide the exchange of the routed tokens.
  std::optional<Use> shared;
  if (model.experts.shared_intermediate > 0) shared = add_shared(builder, input);
  const Use scores = builder.linear(
      "router", {model.hidden, model.experts.count, builder.precision.plain, model.bias.router},
      own_input("router_norm"));
  if (model.experts.latent > 0) {
    add_latent_routed(builder, scores, own_input("experts_norm"), output);
  } else {
    add_routed(builder, scores, model.hidden, own_input("experts_norm"), output);
  }
  if (model.experts.own_norms) {
    builder.last().output = Output::partial_sum;
    builder.norm("experts_post_norm", output, output, model.hidden);
  }
  if (shared) add_up(builder, input, *shared, output);
}

}  // namespace tilesim
