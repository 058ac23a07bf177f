// LFM2's gated short convolution: out_proj(C * conv(B * x)), where in_proj makes B, C and x.

#include "workloads/models/recurrent_parts.hpp"

namespace tilesim {

namespace {

constexpr Mixer::Key kTaps{"conv.taps", "kernel size of a short-convolution layer, in tokens", 3, {2, 32}};
constexpr Mixer::Key kBias{
    "conv.bias", "1 if a short-convolution layer and its projections have biases", 0, {0, 1}};

void add_conv(Builder& builder, const LayerKind& /*kind*/, const Use& input, const Use& output) {
  const Count hidden = builder.model.hidden;
  const Dim channels(hidden, 1, Split::tensor);
  const bool bias = kBias.of(builder.model) != 0;
  const Use projected = builder.linear(
      "conv_in_proj", {hidden, 3 * channels, builder.format_of(Matrix::mixer_in), bias}, input);
  const Bytes third = builder.bytes_of(channels);
  const Use gated = builder.activations("conv_gate_in.out", channels);
  const Use convolved = builder.activations("conv.out", channels);
  // A product of two tensors costs what their sum does.
  builder.row_op("conv_gate_in", RowKind::add, channels,
                 {front_of(projected, third), back_of(projected, third)}, {gated});
  const Convolution convolution(builder, "conv", channels, kTaps.of(builder.model));
  for (const StateRun& run : runs_of(builder))
    convolution.add(run, gated, rows_of(builder, run, run.sequences * run.even().q_len, convolved));
  Uses reads{convolved, part_of(projected, third, third)};
  if (bias) reads.push_back(builder.plain_weights("conv", "bias", {channels}));
  builder.row_op("conv_gate_out", RowKind::add, channels, std::move(reads), {convolved});
  builder.linear("conv_out_proj", {channels, hidden, builder.format_of(Matrix::mixer_out), bias}, convolved,
                 output);
}

}  // namespace

const Mixer& conv_mixer() {
  static const Mixer mixer{.name = "conv", .add = add_conv, .title = "Convolutions", .keys = {kTaps, kBias}};
  return mixer;
}

}  // namespace tilesim
