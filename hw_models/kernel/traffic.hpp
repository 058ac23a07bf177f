// How far a kernel's bytes travel through the shared levels.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

// Bytes asked of each shared level by the whole grid.
struct Traffic {
  PerSharedLevel<Bytes> reads{};
  PerSharedLevel<Bytes> writes{};
  friend bool operator==(const Traffic&, const Traffic&) = default;
};

struct KernelTraffic {
  EnumArray<Part, Traffic> parts{};
  Reach wait{};  // an iteration waits for its slowest tile: the share of iterations that wait for each level
  PerSharedLevel<Bytes> staged{};  // copied from each tier to main memory before the kernel starts
  friend bool operator==(const KernelTraffic&, const KernelTraffic&) = default;
};

KernelTraffic trace_traffic(const Kernel& kernel, const Residency& residency);

// Leaves the caches as the kernel would.
void record_kernel(const Kernel& kernel, Residency& residency);

}  // namespace tilesim
