#include "workloads/models/recurrent_parts.hpp"

#include "workloads/ops/interface/sized.hpp"
#include "workloads/ops/registry/registry.hpp"

namespace tilesim {

Sequences StateRun::walked() const {
  const Count count = std::max<Count>(1, (tokens + longest / 2) / longest);
  return {count, even().q_len * sequences / count};
}

std::vector<StateRun> runs_of(const Builder& builder) {
  std::vector<StateRun> runs{{.decoding = false}, {.decoding = true}};
  for (const Sequences& equal : builder.sequences) {
    StateRun& run = runs[equal.q_len == 1 ? 1 : 0];
    run.sequences += equal.count;
    run.tokens += equal.count * equal.q_len;
    run.longest = std::max(run.longest, equal.q_len);
  }
  std::erase_if(runs, [](const StateRun& run) { return run.sequences == 0; });
  for (StateRun& run : runs) run.alone = runs.size() == 1;
  return runs;
}

Use rows_of(const Builder& builder, const StateRun& run, Count rows, const Use& all) {
  if (rows == builder.tokens) return all;
  return (run.decoding ? back_of : front_of)(all, all.bytes / as_double(builder.tokens) * as_double(rows));
}

Convolution::Convolution(Builder& builder, std::string name, const Dim& channels, Count taps)
    : builder_(builder),
      name_(std::move(name)),
      channels_(channels),
      taps_(taps),
      weights_(builder.plain_weights(name_, "weight", {taps, channels})) {}

void Convolution::add(const StateRun& run, const Use& input, const Use& output) const {
  const DType dtype = builder_.precision.plain.dtype;
  const Sequences equal = run.even();
  const Count rows = equal.count * equal.q_len;
  const Use state = builder_.graph.add_tensor(run.named(name_) + "_state", Role::kv_cache,
                                              {equal.count, taps_ - 1, channels_}, dtype);
  // The run's share of each section lies next to the other's, so that sharding finds both.
  const Dim first(channels_.sections[0].length());
  const Use own = channels_.sections[1].units == 0
                      ? rows_of(builder_, run, rows, input)
                      : part_of(input, builder_.bytes_of(builder_.tokens - rows, first),
                                builder_.bytes_of(rows, channels_));
  builder_.add(run.named(name_),
               SizedOp{&operator_type("conv1d"), {equal.count, equal.q_len, channels_.count(), taps_}, dtype},
               {own, weights_, state}, {output, state});
}

Use add_state(Builder& builder, const std::string& name, const StateRun& run, const Dim& size) {
  const Use all = builder.graph.add_tensor(run.named(name) + "_state", Role::kv_cache, {run.sequences, size},
                                           builder.model.state_dtype);
  return front_of(all, all.bytes / as_double(run.sequences) * as_double(run.walked().count));
}

Use add_gated_norm(Builder& builder, const std::string& name, const Use& input, const Use& gate,
                   const Dim& width, Count pieces, const Dim& parameters) {
  const Use output = builder.activations(name + ".out", width);
  builder.add(name,
              RowOp{RowKind::rmsnorm,
                    builder.tokens * pieces,
                    width.count() / pieces,
                    builder.precision.plain.dtype,
                    {RowKind::silu_mul}},
              {input, gate, builder.plain_weights(name, "weight", {parameters})}, {output});
  return output;
}

}  // namespace tilesim
