#include "hw_models/kernel/block_cost.hpp"

namespace tilesim {
namespace {

[[gnu::noinline]] void cross_mesh(BlockCost& cost, const Kernel& kernel, const KernelTraffic& traffic,
                                  BlockSlots slots, const Hardware& hardware) {
  cost.mesh = MeshShape::of(hardware);
  const double busiest = cost.mesh.busiest_share(std::min(slots.cores, to_count(kernel.grid.blocks())));
  const EnumArray<Part, Demand*> demands{{&cost.prologue, &cost.iteration, &cost.epilogue}};
  Seconds on_link;
  Seconds in_level;
  Seconds in_all;
  for (const Part part : all_values<Part>()) {
    const Traffic& moved = traffic.parts[part];
    const Seconds link = (moved.reads.front() + moved.writes.front()) / (hardware.mesh.link * cost.clock);
    Seconds& time = demands[part]->shared.front();
    on_link += link;
    in_level += time * kernel.runs(part);
    time = max(time, link * (busiest / kernel.runs(part)));
    in_all += time * kernel.runs(part);
  }
  if (in_all) cost.link_time = on_link / in_all;
  cost.mesh_limits = on_link * busiest > in_level;
}

}  // namespace

Pipeline BlockCost::pipeline(double iterations, double sharers) const {
  const Seconds holding = step_latency + (iteration.matrix ? iteration.matrix : iteration.vector);
  return {.iterations = iterations,
          .buffers = buffers,
          .persistent = persistent,
          .overlaps_epilogue = overlaps_epilogue,
          .first_load = (prologue + iteration).transfer_time(sharers),
          .transfer = iteration.transfer_time(sharers),
          .transfers = demand(1, iterations).transfer_time(sharers),
          .holding = holding,
          .compute = overlaps_vector ? max(holding, iteration.vector) : last_iteration(),
          .last_iteration = last_iteration(),
          .epilogue = epilogue_latency + epilogue.vector + epilogue.transfer_time(sharers),
          .handoff = handoff_latency};
}

[[gnu::noinline]] BlockSlots slots_of(const Kernel& kernel, const Hardware& hardware) {
  const Count resident = occupancy_of(kernel, hardware).blocks;
  if (resident == 0) throw InputError("{} {}", kernel.name, explain_misfit(hardware, kernel.footprint));
  return {cores_in_clusters(hardware, kernel.mapping.cluster), kernel.persistent ? 1 : resident};
}

[[gnu::noinline, gnu::flatten]] BlockCost cost_unqueued(const Kernel& kernel, const KernelTraffic& traffic,
                                                        BlockSlots slots, const Device& device, Hertz clock) {
  const FamilyProfile& family = device.profile.families[kernel.family];
  const Rates rates(kernel, device, clock);
  const auto levels = device.hardware.shared_levels();
  const std::size_t memory = device.hardware.caches();
  const double blocks = kernel.grid.blocks();
  const double iterations = kernel.grid.iterations();

  EnumArray<Part, Bytes> tiles{};
  for (const Operand& operand : kernel.operands) tiles[operand.part] += operand.tile;
  const auto demand = [&](Part part, double runs) {
    const auto [matrix, vector] = rates.pipes(kernel.compute[part]);
    Demand result{rates.port(tiles[part]), matrix, vector};
    const Traffic& moved = traffic.parts[part];
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level)
      result.shared[level] = rates.shared(level, moved.reads[level], moved.writes[level]) / runs;
    return result;
  };

  const Seconds memory_latency = rates.memory_latency(traffic.wait);
  const Seconds idle_latency = memory_latency + (family.load_latency + kernel.load_delay) / clock +
                               device.hardware.smem().latency(clock);
  const Seconds round_trip = levels.front().latency(clock) + family.load_latency / clock;
  BlockCost cost{
      .prologue = demand(Part::prologue, blocks),
      .iteration = demand(Part::loop, iterations),
      .epilogue = demand(Part::epilogue, blocks),
      .idle_latency = idle_latency,
      .load_latency = idle_latency,
      .wait_scale = levels[memory].latency(clock) * family.queueing * traffic.wait[memory],
      .step_latency = (family.step_latency + kernel.step_sync) / clock,
      .epilogue_latency =
          (family.block_latency + kernel.block_sync) / clock + round_trip * kernel.serial_loads,
      .handoff_latency = kernel.overlaps_epilogue ? family.handoff_latency / clock : Seconds{},
      .kernel_latency = (family.kernel_latency + kernel.setup) / clock,
      .buffers = as_double(kernel.buffers),
      .persistent = kernel.persistent,
      .overlaps_epilogue = kernel.overlaps_epilogue,
      .overlaps_vector = kernel.overlaps_vector,
      .matrix_limit = rates.matrix_limit(kernel.compute[Part::loop]),
      .vector_limit = rates.vector_limit(kernel.compute[Part::loop]),
      .clock = clock,
      .port_alone = rates.port(tiles[Part::loop]),
      .far_latency = memory_latency - rates.memory_latency({}),
  };

  const PerSharedLevel<Bytes>& reads = traffic.parts[Part::loop].reads;
  cost.iteration.port = max(cost.iteration.port, rates.in_flight(reads.front() / iterations, memory_latency));
  Bytes missed;
  for (std::size_t level = memory; level < kMaxSharedLevels; ++level) missed += reads[level];
  PerSharedLevel<Seconds>& shared = cost.iteration.shared;
  const Seconds hits = reads.front() > missed ? shared.front() * (1 - missed / reads.front()) : Seconds{};
  const Seconds sustained = shared[memory];
  shared[memory] = rates.with_conflicts(sustained, slots.all() / blocks, hits);
  if (sustained) cost.conflicts = shared[memory] / sustained;
  shared.front() *= rates.crowding();
  if (device.hardware.mesh.link) cross_mesh(cost, kernel, traffic, slots, device.hardware);
  cost.dies_limit = rates.dies_limit();
  return cost;
}

}  // namespace tilesim
