#include "hw_models/machine/accounts.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kRegisters = 0;
constexpr std::size_t kSmem = 1;
constexpr std::size_t kFirstShared = 2;

Seconds& wait_for(Metrics& metrics, CoreLimit limit) {
  switch (limit) {
    case CoreLimit::matrix:
      return metrics.waits[Wait::matrix];
    case CoreLimit::vector:
      return metrics.waits[Wait::vector];
    case CoreLimit::sfu:
      return metrics.waits[Wait::sfu];
    default:
      return metrics.level_waits[limit == CoreLimit::smem ? kSmem : kRegisters];
  }
}

// The way to a level counts as part of that level's energy.
void add_travel(Metrics& work, const Hardware& hardware, double data_activity) {
  const auto add = [&](std::size_t level, JoulesPerByte each) {
    const Joules energy = work.traffic(level) * each * data_activity;
    work.level_energy[level] += energy;
    work.energy += energy;
  };
  add(kFirstShared, hardware.mesh.energy * MeshShape::of(hardware).mean_hops());
  add(kFirstShared + hardware.level_across_dies(), hardware.dies.energy * hardware.dies.remote());
}

// The first level that is not on the chip, or their number.
std::size_t first_off_chip(const Hardware& hardware) {
  return hardware.main_level() + (hardware.main_memory().on_chip() ? 1 : 0);
}

}  // namespace

Metrics count_work(const Kernel& kernel, const KernelTraffic& traffic, const Device& device,
                   double data_activity) {
  const Hardware& hardware = device.hardware;
  const auto& levels = hardware.levels;
  Metrics work{.flops = kernel.useful};
  for (const Part part : all_values<Part>()) {
    const Compute& compute = kernel.compute[part];
    const double runs = kernel.runs(part);
    work.issued_flops += compute.products * runs;
    work.vector_flops += compute.vector * runs;
    const Bytes vector_registers = kVectorRegisterBytes * compute.vector.value * runs;
    work.reads[kRegisters] += compute.registers * runs / 2 + vector_registers * 2 / 3;
    work.writes[kRegisters] += compute.registers * runs / 2 + vector_registers / 3;
    work.reads[kSmem] += compute.smem_reads * runs;
    work.writes[kSmem] += compute.smem_writes * runs;
    for (std::size_t level = kFirstShared; level < levels.size(); ++level) {
      work.reads[level] += traffic.parts[part].reads[level - kFirstShared];
      work.writes[level] += traffic.parts[part].writes[level - kFirstShared];
    }
  }
  const std::size_t memory = hardware.main_level();
  for (std::size_t tier = memory + 1; tier < levels.size(); ++tier) {
    work.staged[tier] = traffic.staged[tier - kFirstShared];
    work.reads[tier] += work.staged[tier];
    work.staged[memory] += work.staged[tier];
  }
  work.writes[memory] += work.staged[memory];
  // In padding and masked scores one operand is zero, but the other still switches.
  constexpr double kPadding = 0.25;
  const Flops products = work.flops + max(work.issued_flops - work.flops, Flops{}) * kPadding;
  work.energy =
      (products * hardware.product_energy(kernel.dtype) + work.vector_flops * hardware.vector_energy) *
      (device.profile.families[kernel.family].activity * data_activity);
  for (std::size_t level = 0; level < levels.size(); ++level) {
    work.level_energy[level] =
        work.traffic(level) * levels[level].energy * (levels[level].on_chip() ? data_activity : 1);
    work.energy += work.level_energy[level];
  }
  if (hardware.mesh.link || hardware.dies.energy) add_travel(work, hardware, data_activity);
  return work;
}

Metrics count_work(const Communication& collective, const Hardware& hardware) {
  Metrics work{.sent = collective.sent};
  for (std::size_t level = kFirstShared; level <= hardware.main_level(); ++level) {
    work.reads[level] = collective.memory_reads;
    work.writes[level] = collective.memory_writes;
    work.level_energy[level] = work.traffic(level) * hardware.levels[level].energy;
    work.energy += work.level_energy[level];
  }
  work.waits[Wait::link] = collective.transfer;
  work.waits[collective.recorded ? Wait::unknown : Wait::latency] = collective.latency;
  return work;
}

Switching switching_energy(const Metrics& work, const Hardware& hardware) {
  Joules off_chip;
  for (std::size_t level = first_off_chip(hardware); level < hardware.levels.size(); ++level)
    off_chip += work.level_energy[level];
  return {work.energy - off_chip, off_chip};
}

void settle_energy(Metrics& work, const Hardware& hardware, const PowerModel& power, Hertz clock) {
  const Switching energy = switching_energy(work, hardware);
  const double factor = power.voltage(clock) * power.voltage(clock);
  for (std::size_t level = 0; level < first_off_chip(hardware); ++level) work.level_energy[level] *= factor;
  work.energy = energy.on_chip * factor + energy.off_chip + power.idle(clock) * work.time;
}

void add_waits(Metrics& metrics, const PlannedKernel& planned, const BlockCost& cost, Seconds running) {
  Demand busiest_core;
  for (const SlotGroup& slot : planned.dispatch.front().slots) {
    busiest_core = busiest_core + cost.demand(slot.blocks, slot.iterations) * slot.slots;
  }
  const Demand device = cost.demand(planned.kernel.grid.blocks(), planned.kernel.grid.iterations());

  std::pair<Seconds, Seconds*> busiest{busiest_core.matrix, &wait_for(metrics, cost.matrix_limit)};
  const auto consider = [&](Seconds busy, Seconds& account) {
    if (busy > busiest.first) busiest = {busy, &account};
  };
  consider(busiest_core.vector, wait_for(metrics, cost.vector_limit));
  consider(busiest_core.port,
           metrics.waits[cost.iteration.port > cost.port_alone ? Wait::in_flight : Wait::port]);
  for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
    consider(device.shared[level], level == 0 && cost.mesh_limits ? metrics.waits[Wait::mesh]
                                   : level == cost.dies_limit     ? metrics.waits[Wait::dies]
                                                              : metrics.level_waits[kFirstShared + level]);
  }
  const Seconds busy = std::min(busiest.first, running);
  *busiest.second += busy;
  metrics.waits[Wait::latency] += running - busy;
}

}  // namespace tilesim
