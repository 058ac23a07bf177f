// How long a block's software pipeline takes: the longest cycle through its loads, products and buffers.
#include <cmath>

#include "workloads/lowering/block_cost.hpp"

namespace tilesim {
namespace {

struct Pipeline {
  Seconds transfer;
  Seconds compute;  // between the starts of two steps whose data is there
  Seconds refill;   // from a buffer's release to its next release
  double buffers;

  Pipeline(const BlockCost& cost, double sharers)
      : transfer(cost.step.transfer_time(sharers)), buffers(cost.buffers) {
    const Seconds holding = cost.step_latency + (cost.step.matrix ? cost.step.matrix : cost.step.vector);
    compute = cost.overlaps_vector ? std::max(holding, cost.step.vector) : cost.last_step();
    refill = cost.load_latency + transfer + holding;
  }

  // From the first step to the last. `between` spaces the steps that were loaded in one burst.
  Seconds span(double steps, Seconds between) const {
    const double later = std::max(steps - 1, 0.0);
    const double rounds = std::floor(later / buffers);
    return std::max(between * later, refill * rounds + between * (later - rounds * buffers));
  }
  Seconds span(double steps) const { return span(steps, std::max(compute, transfer)); }
};

Seconds epilogue_time(const BlockCost& cost, double sharers) {
  return cost.epilogue_latency + cost.epilogue.vector + cost.epilogue.transfer_time(sharers);
}

}  // namespace

Seconds BlockCost::head(double sharers) const {
  return idle_latency + (prologue + step).transfer_time(sharers);
}

Seconds BlockCost::tail(double sharers) const { return last_step() + epilogue_time(*this, sharers); }

Seconds BlockCost::period(double steps, double sharers) const {
  const Pipeline pipeline(*this, sharers);
  if (!persistent) return load_latency - idle_latency + head(sharers) + pipeline.span(steps) + tail(sharers);
  const Seconds arithmetic =
      overlaps_epilogue ? std::max(pipeline.compute * steps + handoff_latency, epilogue_time(*this, sharers))
                        : pipeline.span(steps, pipeline.compute) + tail(sharers);
  return std::max({arithmetic, demand(1, steps).transfer_time(sharers), pipeline.refill * (steps / buffers)});
}

Seconds BlockCost::body(double blocks, double steps, double sharers) const {
  const Seconds first = Pipeline(*this, sharers).span(steps / blocks);
  return blocks > 1 ? first + period(steps / blocks, sharers) * (blocks - 1) : first;
}

Seconds estimate(const BlockCost& cost, const Grid& grid, Lanes lanes) {
  const double blocks = grid.blocks();
  const double steps = grid.steps() / blocks;
  const double cores = std::min(blocks, product(lanes.cores));
  const double on_core = std::ceil(blocks / cores);
  const double rounds = std::ceil(on_core / product(lanes.per_core));
  const double in_last_round = std::min(cores, blocks - (rounds - 1) * cores * product(lanes.per_core));

  Seconds alone = cost.body(rounds, rounds * steps, cores);
  if (in_last_round < cores) alone += (cost.body(rounds, rounds * steps, in_last_round) - alone) / rounds;
  const Demand rest = cost.demand(on_core, on_core * steps) - (cost.prologue + cost.step + cost.epilogue);
  const Seconds crowded = rest.busiest(blocks / on_core);
  return cost.kernel_latency + cost.head(cores) + std::max(alone, crowded) + cost.tail(in_last_round);
}

Seconds estimate_ragged(const BlockCost& cost, const Grid& grid, Lanes lanes) {
  const double blocks = grid.blocks();
  const double steps = grid.steps() / blocks;
  const double cores = product(lanes.cores);
  const double full = std::ceil(blocks / product(lanes.cores, lanes.per_core)) - 1;
  if (full < 1 || grid.classes.size() > 1) return {};

  const double early = full * product(lanes.per_core);
  const Demand rest = cost.demand(early, early * steps) - (cost.prologue + cost.step + cost.epilogue);
  const Seconds waves = std::max(cost.body(full, full * steps, cores), rest.busiest(cores));

  const double left = blocks - early * cores;
  const double busy = std::min(cores, left);
  const double on_core = std::ceil(left / cores);
  const Seconds last =
      std::max(cost.period(steps, busy), cost.demand(on_core, on_core * steps).busiest(left / on_core));
  return cost.kernel_latency + cost.head(cores) + waves + last + cost.tail(busy);
}

}  // namespace tilesim
