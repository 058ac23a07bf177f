#include "hw_models/kernel/planned_kernel.hpp"

#include "hw_models/kernel/lowering.hpp"
#include "sim/engine.hpp"

namespace tilesim {

PlannedKernel place(Kernel kernel, const Residency& residency, const Device& device) {
  const KernelTraffic traffic = trace_traffic(kernel, residency, slots_of(kernel, device.hardware).all());
  return place(std::move(kernel), traffic, device);
}

PlannedKernel place(Kernel kernel, const KernelTraffic& traffic, const Device& device) {
  PlannedKernel planned{std::move(kernel), traffic};
  planned.slots = slots_of(planned.kernel, device.hardware);
  if (planned.kernel.grid.classes.size() > 1) {
    // Uneven blocks are dispatched by their length, which includes what a block costs beyond its iterations.
    constexpr double kManyIterations = 64;
    const BlockCost cost = cost_block(planned.kernel, planned.traffic, device, device.hardware.clock);
    const auto period = [&](double iterations) {
      return cost.pipeline(iterations, 1).period(cost.load_latency).time;
    };
    const Seconds iteration = (period(2 * kManyIterations) - period(kManyIterations)) / kManyIterations;
    planned.overhead = std::max(0.0, period(kManyIterations) / iteration - kManyIterations);
  }
  planned.dispatch = fold_dispatch(planned.kernel.grid, planned.slots, planned.overhead);
  return planned;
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

Seconds run_kernel(const PlannedKernel& planned, const BlockCost& cost) {
  return sim::to_seconds(sim::run(lower_folded(cost, planned.dispatch)));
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
