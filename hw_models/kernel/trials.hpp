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

// By the closed form; kNever if that rules it out against `limit`.
Seconds estimate_kernel(const Kernel& kernel, const Residency& residency, const Device& device,
                        Seconds limit = kNever);
Seconds estimate_launches(const Kernels& kernels, const Residency& residency, const Device& device,
                          Seconds limit = kNever);

// By the engine.
Seconds simulate_kernel(const Kernel& kernel, const Residency& residency, const Device& device);
Seconds simulate_launches(const Kernels& kernels, const Residency& residency, const Device& device);

// More blocks on a core hide latency, but they also widen a wave: it needs more of the caches, and the last
// one may be nearly empty. A launch can always ask for fewer. Returns how many gain most, or 0 if none does.
template <class TimeWith>
std::pair<Seconds, Count> fewer_resident(const Kernel& kernel, Seconds time, const Hardware& hardware,
                                         const TimeWith& time_with) {
  constexpr double kGain = 0.995;
  const BlockSlots slots = slots_of(kernel, hardware);
  const Count used = std::min(slots.per_core, to_count(kernel.grid.blocks() / as_double(slots.cores)));
  std::pair<Seconds, Count> best{time * kGain, 0};
  for (Count resident = used - 1; resident > 0; --resident) {
    const Seconds fewer = time_with(resident, best.first);
    if (fewer < best.first) best = {fewer, resident};
  }
  return best;
}

}  // namespace tilesim
