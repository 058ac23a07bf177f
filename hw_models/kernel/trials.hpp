// What a mapping would cost: its launches, their kernels, and the price of their traffic.
#pragma once

#include "hw_models/kernel/planned_kernel.hpp"

namespace tilesim {

struct Timed {
  Seconds time;
  Mapping mapping;
};

// A mapping that the stack offered, and how its launches would have done.
struct Alternative {
  Mapping mapping;
  Seconds time;
  double waves = 0;
  Occupancy occupancy;
  Bytes requested;  // of the first shared level
};

// At the power limit, energy costs time. Power goes with about the cube of the clock, hence the third.
inline Seconds price_of(Joules energy, const Hardware& hardware) { return energy / hardware.power_limit / 3; }
Seconds price_of(const KernelTraffic& traffic, const Hardware& hardware);

// One kernel with its traffic traced, to be timed in either way.
class KernelTrial {
 public:
  KernelTrial(const Kernel& kernel, const Residency& residency, const Device& device);

  // By the closed form; kNever if that rules it out against `limit`.
  Seconds estimate(Seconds limit = kNever) const { return estimate_with(slots_.per_core, limit); }
  // The same with fewer blocks on a core, where that leaves the traffic as it is.
  Seconds estimate_with(Count resident, Seconds limit) const;
  // By the engine.
  Seconds simulate() const { return run() + price_; }
  // Without the price of its traffic.
  Seconds run() const;

  BlockSlots slots() const { return slots_; }
  const KernelTraffic& traffic() const { return traffic_; }

 private:
  const Kernel& kernel_;
  const Device& device_;
  BlockSlots slots_;
  KernelTraffic traffic_;
  Seconds price_;
};

// An operator's kernels, with what it costs to launch them. It refers to its arguments.
class Trial {
 public:
  Trial(const Kernels& kernels, const Residency& residency, const Device& device)
      : kernels_(kernels),
        residency_(residency),
        device_(device),
        first_(kernels.front(), residency, device) {}

  Seconds estimate(Seconds limit = kNever) const;
  Seconds simulate() const;
  const KernelTrial& first() const { return first_; }

 private:
  template <class TimeOf>
  Seconds add_up(Seconds limit, const TimeOf& time_of) const;

  const Kernels& kernels_;
  const Residency& residency_;
  const Device& device_;
  KernelTrial first_;
};

// More blocks on a core hide latency, but they also widen a wave: it needs more of the caches, and the last
// one may be nearly empty. A launch can always ask for fewer. Returns how many gain most, or 0 if none does.
template <class TimeWith>
std::pair<Seconds, Count> fewer_resident(const Kernel& kernel, BlockSlots slots, Seconds time,
                                         const TimeWith& time_with) {
  constexpr double kGain = 0.995;
  const Count used = std::min(slots.per_core, to_count(kernel.grid.blocks() / as_double(slots.cores)));
  std::pair<Seconds, Count> best{time * kGain, 0};
  for (Count resident = used - 1; resident > 0; --resident) {
    const Seconds fewer = time_with(resident, best.first);
    if (fewer < best.first) best = {fewer, resident};
  }
  return best;
}

}  // namespace tilesim
