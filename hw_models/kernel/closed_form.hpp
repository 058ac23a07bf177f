// A closed form for a grid's time, as if its blocks were alike. It sizes queues and ranks mappings; the
// engine times them.
#pragma once

#include <limits>

#include "hw_models/kernel/block_cost.hpp"

namespace tilesim {

inline constexpr Seconds kNever{std::numeric_limits<double>::infinity()};

// Equal blocks, dispatched round-robin.
struct Rounds {
  double cores;       // that get any
  double on_core;     // blocks on the busiest core
  double in_slot;     // and on its busiest slot
  double last_cores;  // that are still busy in that slot's last round

  Rounds(double blocks, BlockSlots slots)
      : cores(std::min(blocks, as_double(slots.cores))),
        on_core(std::ceil(blocks / cores)),
        in_slot(slots.per_core == 1 ? on_core : std::ceil(on_core / as_double(slots.per_core))),
        last_cores(std::min(cores, blocks - (in_slot - 1) * cores * as_double(slots.per_core))) {}
};

class ClosedForm {
 public:
  // `iterations` are those of one block.
  ClosedForm(const BlockCost& cost, double blocks, double iterations, BlockSlots slots);
  ClosedForm(const BlockCost& cost, const Grid& grid, BlockSlots slots)
      : ClosedForm(cost, grid.blocks(), grid.iterations() / grid.blocks(), slots) {}

  Path at(Seconds load_latency) const;
  // The same where a last, partial wave of equal blocks runs by itself after the full ones. 0 if there is
  // only one wave.
  Seconds ragged(Seconds load_latency) const;

 private:
  const BlockCost& cost_;
  BlockSlots slots_;
  double blocks_;
  Rounds rounds_;
  Pipeline full_;
  Pipeline last_;
  Seconds crowded_;  // the busiest resource's time, between the first load and the tail
};

// Main memory's queues, as one kernel meets them.
struct Queue {
  Seconds busy;          // main memory's own time for the kernel
  Seconds idle_latency;  // of a load
  Seconds wait_scale;    // what each request ahead of it adds
};

struct Settled {
  Seconds load_latency;
  Seconds time;
};

// A load waits in the queues for longer as they fill, which in turn slows the kernel that fills them. The two
// settle where latency = idle + scale x u / (1 - u), at the utilisation u that this latency allows.
template <class PathAt>
Settled settle(const Queue& queue, Seconds unqueued, const PathAt& path_at) {
  constexpr double kLongest = 1e3;
  constexpr int kMostPaths = 8;
  if (!queue.busy || !queue.wait_scale) return {queue.idle_latency, unqueued};
  // Time only grows with the queue, so the queue at no wait is the longest that there can be.
  double length = 1 / std::max(unqueued / queue.busy - 1, 1 / kLongest);
  for (int tried = 1;; ++tried) {
    const Seconds latency = queue.idle_latency + queue.wait_scale * length;
    const Path path = path_at(latency);
    const double spare = path.time / queue.busy - 1;
    if (length * spare < 1 + 1e-9 || tried == kMostPaths) return {latency, path.time};
    // Along one critical path time is linear in the queue, so the balance is a quadratic.
    const double slope = queue.wait_scale * path.waits / queue.busy;
    const double base = spare - slope * length;
    length = 2 / (base + std::sqrt(base * base + 4 * slope));
  }
}

// The longer of the two forms for a kernel; or kNever if the first already reaches `limit`.
Seconds estimate(const Kernel& kernel, const KernelTraffic& traffic, BlockSlots slots, const Device& device,
                 Seconds limit);

// A block's cost in this grid, with the latency that the grid's own traffic causes.
BlockCost cost_block(const Kernel& kernel, const KernelTraffic& traffic, BlockSlots slots,
                     const Device& device, Hertz clock);

}  // namespace tilesim
