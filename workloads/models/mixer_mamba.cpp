// Mamba-2. One projection makes an output gate, the steps, the input, and B and C; the last three are
// convolved.
#include <numeric>

#include "workloads/models/recurrent_parts.hpp"
#include "workloads/ops/recurrent/recurrent.hpp"

namespace tilesim {
namespace {

constexpr Mixer::Key kMambaHeads{
    "mamba.heads", "heads of a Mamba-2 layer, each with its own state", 128, {1, limits::kHeads}};
constexpr Mixer::Key kMambaHeadDim{"mamba.head_dim", "width of each head of a Mamba-2 layer", 64, {1, 4096}};
constexpr Mixer::Key kMambaStateDim{
    "mamba.state_dim", "state size of a Mamba-2 layer: the width of B and C", 128, {1, 1024}};
constexpr Mixer::Key kMambaGroups{
    "mamba.groups", "groups of Mamba-2 heads, each of which shares one B and C", 8, {1, limits::kHeads}};
constexpr Mixer::Key kMambaChunk{
    "mamba.chunk", "tokens in each chunk of a Mamba-2 prefill's scan", 128, {8, 1024}};
constexpr Mixer::Key kMambaTaps{
    "mamba.taps", "kernel size of a Mamba-2 layer's convolution, in tokens", 4, {2, 32}};
constexpr Mixer::Key kMambaConvBias{
    "mamba.conv_bias", "1 if a Mamba-2 layer's convolution has a bias", 1, {0, 1}};
constexpr Mixer::Key kMambaBias{"mamba.bias", "1 if a Mamba-2 layer's projections have biases", 0, {0, 1}};

void add_mamba(Builder& builder, const LayerKind& /*kind*/, const Use& input, const Use& output) {
  const Model& model = builder.model;
  SsmScan scan{.heads = kMambaHeads.of(model),
               .head_dim = kMambaHeadDim.of(model),
               .state_dim = kMambaStateDim.of(model),
               .groups = kMambaGroups.of(model),
               .chunk = kMambaChunk.of(model),
               .fused = true,
               .state_dtype = model.state_dtype,
               .dtype = builder.precision.plain.dtype};
  const auto heads = [&](Count width) { return Dim(scan.heads, width, Split::tensor); };
  const Dim inner = heads(scan.head_dim);
  const Dim shared(scan.groups, 2 * scan.state_dim, Split::tensor);
  const Dim channels = inner + shared;
  const bool bias = kMambaBias.of(model) != 0;

  const Use projected = builder.linear(
      "mamba_in_proj",
      {model.hidden, heads(2 * scan.head_dim + 1) + shared, builder.format_of(Matrix::mixer_in), bias},
      input);
  // Each head has a decay, a bias for its step and a skip weight. They and the convolution's bias are too
  // small to time, so they count with the projection.
  builder.last().reads.push_back(builder.plain_weights(
      "mamba", "constants", {kMambaConvBias.of(model) != 0 ? heads(3 + scan.head_dim) + shared : heads(3)}));
  const Use gate = front_of(projected, builder.bytes_of(inner));
  const Use steps = part_of(projected, gate.bytes, builder.bytes_of(scan.heads));

  const Use mixed = builder.activations("mamba_scan.out", inner);
  const Convolution convolution(builder, "mamba_conv", channels, kMambaTaps.of(model));
  for (const StateRun& run : runs_of(builder)) {
    const Count convolved_rows = run.sequences * run.even().q_len;
    const Use convolved = builder.activations(run.named("mamba_conv") + ".out", convolved_rows, channels);
    convolution.add(run, back_of(projected, builder.bytes_of(channels)), convolved);
    const Sequences equal = run.walked();
    const Count rows = equal.count * equal.q_len;
    scan.batch = equal.count;
    scan.seq = equal.q_len;
    const Use state = add_state(builder, "mamba_scan", run, heads(scan.head_dim * scan.state_dim));
    builder.add(
        run.named("mamba_scan"), scan.sized(),
        {front_of(convolved, builder.bytes_of(rows, inner)),
         back_of(convolved, builder.bytes_of(rows, shared)), rows_of(builder, run, rows, steps), state},
        {rows_of(builder, run, rows, mixed), state});
  }
  // A group's row is cut as finely as devices may cut it.
  constexpr Count kMostPieces = 32;
  const Use normed =
      add_gated_norm(builder, "mamba_norm", mixed, gate, inner, std::gcd(scan.heads, kMostPieces), inner);
  builder.linear("mamba_out_proj", {inner, model.hidden, builder.format_of(Matrix::mixer_out), bias}, normed,
                 output);
}

void check_mamba(const Model& model) {
  if (kMambaHeads.of(model) % kMambaGroups.of(model) != 0)
    throw InputError("mamba.groups: {} do not divide {} heads", kMambaGroups.of(model),
                     kMambaHeads.of(model));
}

std::vector<Heads> mamba_heads(const Model& model, const LayerKind& /*kind*/) {
  return {{kMambaHeads.of(model), "Mamba heads"}, {kMambaGroups.of(model), "Mamba groups", true}};
}

}  // namespace

const Mixer& mamba_mixer() {
  static const Mixer mixer{.name = "mamba",
                           .add = add_mamba,
                           .title = "State-space layers",
                           .keys = {kMambaHeads, kMambaHeadDim, kMambaStateDim, kMambaGroups, kMambaChunk,
                                    kMambaTaps, kMambaConvBias, kMambaBias},
                           .check = check_mamba,
                           .heads = mamba_heads};
  return mixer;
}

}  // namespace tilesim
