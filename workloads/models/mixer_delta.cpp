// Linear attention by the gated delta rule: Qwen's Gated DeltaNet, and Kimi Delta Attention, whose gates are
// low-rank projections with a decay for each channel.
#include "workloads/models/recurrent_parts.hpp"
#include "workloads/ops/recurrent/recurrent.hpp"

namespace tilesim {
namespace {

constexpr Mixer::Key kDeltaHeads{
    "delta.heads",
    "value heads of a delta-rule layer (Gated DeltaNet), each with its own state",
    32,
    {1, limits::kHeads}};
constexpr Mixer::Key kDeltaKeyHeads{
    "delta.key_heads", "query and key heads of a delta-rule layer", 16, {1, limits::kHeads}};
constexpr Mixer::Key kDeltaKeyDim{
    "delta.key_dim", "width of each query and key head of a delta-rule layer", 128, {1, 1024}};
constexpr Mixer::Key kDeltaValueDim{
    "delta.value_dim", "width of each value head of a delta-rule layer", 128, {1, 4096}};
constexpr Mixer::Key kDeltaTaps{
    "delta.taps", "kernel size of a delta-rule layer's convolution, in tokens", 4, {2, 32}};
constexpr Mixer::Key kChannelGate{
    "delta.channel_gate", "1 if the state decays per key channel, as in KDA; 0 if per head", 0, {0, 1}};

class DeltaMixer {
 public:
  explicit DeltaMixer(Builder& builder)
      : builder_(builder),
        model_(builder.model),
        rule_{.heads = kDeltaHeads.of(model_),
              .key_heads = kDeltaKeyHeads.of(model_),
              .key_dim = kDeltaKeyDim.of(model_),
              .value_dim = kDeltaValueDim.of(model_),
              .channel_gate = kChannelGate.of(model_) != 0,
              .fused = true,
              .state_dtype = model_.state_dtype,
              .dtype = builder.precision.plain.dtype} {}

  void add(const Use& input, const Use& output) {
    const Dim values = across(0, rule_.value_dim);
    const Dim channels = across(2 * rule_.key_dim, rule_.value_dim);
    const Dim outputs = rule_.channel_gate ? channels : across(2 * rule_.key_dim, 2 * rule_.value_dim);
    const Use projected = builder_.linear(
        "delta_in_proj", {model_.hidden, outputs, builder_.format_of(Matrix::mixer_in)}, input);
    Use output_gate = back_of(projected, builder_.bytes_of(values));
    const Use gates = rule_.channel_gate ? add_channel_gates(input, output_gate) : add_head_gates(input);

    const Use mixed = builder_.activations("delta_rule.out", values);
    const Convolution convolution(builder_, "delta_conv", channels, kDeltaTaps.of(model_));
    for (const StateRun& run : runs_of(builder_)) {
      const Use convolved =
          builder_.activations(run.named("delta_conv") + ".out", run.sequences * run.even().q_len, channels);
      convolution.add(run, front_of(projected, builder_.bytes_of(channels)), convolved);
      add_rule(run, convolved, gates, mixed);
    }
    const Use normed =
        add_gated_norm(builder_, "delta_norm", mixed, output_gate, values, rule_.heads, rule_.value_dim);
    builder_.linear("delta_out_proj", {values, model_.hidden, builder_.format_of(Matrix::mixer_out)}, normed,
                    output);
  }

 private:
  // A key head goes to one device with all the value heads that it serves.
  Dim across(Count of_key_head, Count of_head) const {
    return {rule_.key_heads, of_key_head + rule_.heads / rule_.key_heads * of_head, Split::tensor};
  }

  // Turns the projections into decays and rates, with a learned bias for each decay and a scale for each
  // head.
  Use add_decays(Uses projected, Count decays) {
    const Dim width = across(0, decays + 1);
    const Use gates = builder_.activations("delta_gates.out", width);
    projected.push_back(builder_.plain_weights("delta_gates", "bias", {width}));
    builder_.add("delta_gates",
                 RowOp{RowKind::gelu, builder_.tokens, width.count(), rule_.dtype, {RowKind::add}},
                 std::move(projected), {gates});
    return gates;
  }

  Use add_head_gates(const Use& input) {
    return add_decays(
        {builder_.linear("delta_gate_proj",
                         {model_.hidden, across(0, 2), builder_.format_of(Matrix::mixer_gates)}, input)},
        1);
  }

  Use add_channel_gates(const Use& input, Use& output_gate) {
    const LinearFormat format = builder_.format_of(Matrix::mixer_gates);
    const Count rank = rule_.key_dim;
    const Use narrow =
        builder_.linear("delta_gate_proj", {model_.hidden, across(0, 1) + Dim(2 * rank), format}, input);
    const Use rates = front_of(narrow, builder_.bytes_of(rule_.heads));
    const Use decays = builder_.linear("delta_decay_proj", {rank, across(0, rule_.key_dim), format},
                                       part_of(narrow, rates.bytes, builder_.bytes_of(rank)));
    output_gate = builder_.linear("delta_output_gate_proj", {rank, across(0, rule_.value_dim), format},
                                  back_of(narrow, builder_.bytes_of(rank)));
    return add_decays({decays, rates}, rule_.key_dim);
  }

  void add_rule(const StateRun& run, const Use& convolved, const Use& gates, const Use& mixed) {
    const Sequences equal = run.walked();
    const Count rows = equal.count * equal.q_len;
    rule_.batch = equal.count;
    rule_.seq = equal.q_len;
    const Use state = add_state(builder_, "delta_rule", run, across(0, rule_.key_dim * rule_.value_dim));
    builder_.add(run.named("delta_rule"), rule_.sized(),
                 {front_of(convolved, builder_.bytes_of(rows, across(2 * rule_.key_dim, 0))),
                  back_of(convolved, builder_.bytes_of(rows, across(0, rule_.value_dim))),
                  rows_of(builder_, run, rows, gates), state},
                 {rows_of(builder_, run, rows, mixed), state});
  }

  Builder& builder_;
  const Model& model_;
  DeltaRule rule_;
};

void check_delta(const Model& model) {
  if (kDeltaHeads.of(model) % kDeltaKeyHeads.of(model) != 0)
    throw InputError("delta.key_heads: {} do not divide {} heads", kDeltaKeyHeads.of(model),
                     kDeltaHeads.of(model));
}

}  // namespace

const Mixer& delta_mixer() {
  static const Mixer mixer{
      .name = "delta",
      .add = [](Builder& builder, const LayerKind& /*kind*/, const Use& input,
                const Use& output) { DeltaMixer(builder).add(input, output); },
      .title = "Linear attention",
      .keys = {kDeltaHeads, kDeltaKeyHeads, kDeltaKeyDim, kDeltaValueDim, kDeltaTaps, kChannelGate},
      .check = check_delta,
      .heads =
          [](const Model& model, const LayerKind& /*kind*/) {
            return std::vector<Heads>{{kDeltaKeyHeads.of(model), "linear-attention key heads"}};
          }};
  return mixer;
}

}  // namespace tilesim
