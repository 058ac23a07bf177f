#include "hw_models/kernel/planned_kernel.hpp"

#include "hw_models/kernel/lowering.hpp"
#include "sim/engine.hpp"

namespace tilesim {

double block_overhead(const BlockCost& cost) {
  constexpr double kManyIterations = 64;
  const auto period = [&](double iterations) {
    return cost.pipeline(iterations, 1).period(cost.load_latency).time;
  };
  const Seconds iteration = (period(2 * kManyIterations) - period(kManyIterations)) / kManyIterations;
  return std::max(0.0, period(kManyIterations) / iteration - kManyIterations);
}

PlannedKernel place(Kernel&& kernel, const KernelTraffic& traffic, const Device& device) {
  const BlockSlots slots = slots_of(kernel, device.hardware);
  const double overhead =
      kernel.grid.classes.size() > 1
          ? block_overhead(cost_block(kernel, traffic, slots, device, device.hardware.clock))
          : 0;
  FoldedDispatch dispatch = fold_dispatch(kernel.grid, slots, overhead);
  return {std::move(kernel), traffic, slots, overhead, std::move(dispatch)};
}

LoweredKernel lower_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail) {
  if (detail == Detail::folded) return {lower_folded(cost, planned.dispatch)};
  const std::vector<DispatchedBlock> blocks =
      dispatch_blocks(planned.kernel.grid, planned.slots, planned.overhead);
  if (detail == Detail::blocks) return {lower_blocks(cost, blocks, planned.slots)};
  std::unique_ptr<TileMemory> memory;
  if (planned.start && planned.start->caches.caches() > 0)
    memory =
        std::make_unique<TileMemory>(planned.kernel, planned.traffic, *planned.start, cost, planned.slots);
  return {lower_steps(cost, blocks, planned.slots, memory.get()), std::move(memory)};
}

Seconds run_kernel(const FoldedDispatch& dispatch, const BlockCost& cost) {
  return sim::to_seconds(sim::run(lower_folded(cost, dispatch)));
}

// Dispatch and the final flush are the chip's own work, so they follow its clock. A profile gives them at its
// reference clock.
Seconds launch_cost(const Device& device, LaunchMode launch) {
  const Profile& profile = device.profile;
  Seconds cost = profile.launch_ramp;
  if (launch != LaunchMode::kernel)
    cost += launch == LaunchMode::graph ? profile.graph_gap : profile.stream_gap;
  return cost * (profile.power.reference_clock / device.hardware.clock);
}

}  // namespace tilesim
