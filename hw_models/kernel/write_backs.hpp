// A written line stays in its cache until other data needs the room, so a later kernel may pay for it.
#pragma once

#include "hw_models/kernel/traffic.hpp"

namespace tilesim {

struct TracedKernel {
  const Kernel* kernel;
  KernelTraffic* traffic;
};

// Moves each kernel's write-backs to the kernels during which they happen. Where the sequence `repeats`, what
// is dirty at its end falls to its start and the total is kept. Otherwise it stays in the caches, uncounted.
void defer_write_backs(std::span<const TracedKernel> sequence, const Residency& caches, bool repeats);

}  // namespace tilesim
