// LFM2's gated short convolution: out_proj(C * conv(B * x)), where in_proj makes B, C and x.

#include "workloads/models/layers.hpp"
#include "workloads/ops/interface/sized.hpp"
#include "workloads/ops/registry/registry.hpp"

namespace tilesim {

namespace {

constexpr Mixer::Key kTaps{"conv.taps", "tokens that a short convolution sums", 3, {2, 32}};
constexpr Mixer::Key kBias{"conv.bias", "1 if the convolution and its projections have biases", 0, {0, 1}};

// Engines convolve a batch's decoding sequences in one kernel, and its prompts in another.
void add_convolutions(Builder& builder, const Dim& channels, const Use& input, const Use& output) {
  const Count taps = kTaps.of(builder.model);
  const DType dtype = builder.precision.plain.dtype;
  const Count batch = count_of(builder.sequences);
  const Use weights = builder.plain_weights("conv", "weight", {taps, channels});
  const Use state =
      builder.graph.add_tensor("conv_state", Role::kv_cache, {batch, taps - 1, channels}, dtype);
  Count decodes = 0;
  for (const Sequences& equal : builder.sequences) decodes += equal.q_len == 1 ? equal.count : 0;
  for (const bool decoding : {false, true}) {
    const Count sequences = decoding ? decodes : batch - decodes;
    if (sequences == 0) continue;
    // Prompts count as equally long, rounded down to whole tokens.
    const Count length = decoding ? 1 : (builder.tokens - decodes) / sequences;
    const auto own = [&](const Use& all, Count rows) {
      return (decoding ? back_of : front_of)(all, builder.bytes_of(sequences * rows, channels));
    };
    builder.add(decoding && decodes < batch ? "conv_update" : "conv",
                SizedOp{&operator_type("conv1d"), {sequences, length, channels.count(), taps}, dtype},
                {own(input, length), weights, own(state, taps - 1)},
                {own(output, length), own(state, taps - 1)});
  }
}

void add_conv(Builder& builder, const LayerKind& /*kind*/, const Use& input, const Use& output) {
  const Count hidden = builder.model.hidden;
  const Dim channels(hidden, 1, Split::tensor);
  const LinearFormat format = builder.precision.format_of(Module::attention);
  const bool bias = kBias.of(builder.model) != 0;
  const Use projected = builder.linear("conv_in_proj", {hidden, 3 * channels, format, bias}, input);
  const Bytes third = builder.bytes_of(channels);
  const Use gated = builder.activations("conv_gate_in.out", channels);
  const Use convolved = builder.activations("conv.out", channels);
  // A product of two tensors costs what their sum does.
  builder.row_op("conv_gate_in", RowKind::add, channels,
                 {front_of(projected, third), back_of(projected, third)}, {gated});
  add_convolutions(builder, channels, gated, convolved);
  Uses reads{convolved, part_of(projected, third, third)};
  if (bias) reads.push_back(builder.plain_weights("conv", "bias", {channels}));
  builder.row_op("conv_gate_out", RowKind::add, channels, std::move(reads), {convolved});
  builder.linear("conv_out_proj", {channels, hidden, format, bias}, convolved, output);
}

}  // namespace

const Mixer& conv_mixer() {
  static const Mixer mixer{.name = "conv", .add = add_conv, .title = "Convolutions", .keys = {kTaps, kBias}};
  return mixer;
}

}  // namespace tilesim
