// One kernel, placed on a device and ready for the engine at any clock.
#pragma once

#include "hw_models/kernel/closed_form.hpp"
#include "hw_models/kernel/detail.hpp"
#include "hw_models/kernel/dispatch.hpp"
#include "hw_models/kernel/launch_mode.hpp"
#include "sim/task_graph.hpp"

namespace tilesim {

struct PlannedKernel {
  Kernel kernel;
  KernelTraffic traffic;
  BlockSlots slots;
  double overhead = 0;  // of a block, in steps
  FoldedDispatch dispatch;
};

PlannedKernel place(Kernel kernel, const Residency& residency, const Device& device);

sim::TaskGraph lower_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail);

// From the start of its first block to the end of its last, by the engine.
Seconds run_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail);

// The device's time around each kernel.
Seconds launch_cost(const Device& device, LaunchMode launch);

}  // namespace tilesim
