// How much of a run a timeline can show.
#pragma once

#include "workloads/run/simulate_step.hpp"

namespace tilesim {

// Cores are drawn for a generation's prefill and its first decode step.
inline constexpr std::size_t kDetailedSteps = 2;

// Whether there is room for the operators of every micro-batch, and not just one of each size.
bool draws_every_micro_batch(const Outcome& outcome);

// Throws InputError, with the flag that would help, if the timeline at `detail` would be too large to open.
// The outcome may be of any level of detail, since all have the same kernels.
void check_timeline_size(const Outcome& outcome, Detail detail);

}  // namespace tilesim
