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
  PerSharedLevel<Bytes> staged{};     // copied from each tier to main memory before the kernel starts
  PerSharedLevel<Bytes> inherited{};  // of its write-backs to each level, those of earlier kernels' lines
  double shared = 0;                  // of the bytes that it touches, the share that many cores read
  friend bool operator==(const KernelTraffic&, const KernelTraffic&) = default;
};

// With `running` blocks at a time. It counts every write-back that the kernel causes, however much later;
// write_backs.hpp moves those to the kernels that meet them.
KernelTraffic trace_traffic(const Kernel& kernel, const Residency& residency, double running);

// Leaves the caches as the kernel would.
void record_kernel(const Kernel& kernel, Residency& residency);

}  // namespace tilesim
