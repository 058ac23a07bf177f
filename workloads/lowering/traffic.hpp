// How far a kernel's bytes travel through the shared levels.
#pragma once

#include "workloads/kernels/kernel.hpp"

namespace tilesim {

// Bytes asked of each shared level by the whole grid.
struct Traffic {
  PerSharedLevel<Bytes> reads{};
  PerSharedLevel<Bytes> writes{};
};

struct KernelTraffic {
  EnumArray<Part, Traffic> parts{};
  Reach wait{};  // a step waits for its slowest tile: the share of steps that wait for each level
  PerSharedLevel<Bytes> staged{};  // copied from each tier to main memory before the kernel starts
};

KernelTraffic trace_traffic(const Kernel& kernel, const Residency& residency);

// Leaves the caches as the kernel would.
void record_kernel(const Kernel& kernel, Residency& residency);

}  // namespace tilesim
