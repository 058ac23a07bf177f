// One kernel, placed on a device and ready for the engine at any clock.
#pragma once

#include <memory>

#include "hw_models/kernel/closed_form.hpp"
#include "hw_models/kernel/detail.hpp"
#include "hw_models/kernel/dispatch.hpp"
#include "hw_models/kernel/launch_mode.hpp"

namespace tilesim {

// What a kernel finds when it starts.
struct MemoryState {
  std::shared_ptr<const Device> device;
  Residency caches;
};

struct PlannedKernel {
  Kernel kernel;
  KernelTraffic traffic;
  BlockSlots slots;
  double overhead = 0;  // of a block, in steps
  FoldedDispatch dispatch;
  std::shared_ptr<const MemoryState> start;  // which only `steps` needs
};

// Uneven blocks are dispatched by their length, which includes this: what a block costs beyond its
// iterations.
double block_overhead(const BlockCost& cost);

PlannedKernel place(Kernel&& kernel, const KernelTraffic& traffic, const Device& device);

// From the start of its first block to the end of its last, by the engine at `folded`.
Seconds run_kernel(const FoldedDispatch& dispatch, const BlockCost& cost);

// The device's time around each kernel.
Seconds launch_cost(const Device& device, LaunchMode launch);

}  // namespace tilesim
