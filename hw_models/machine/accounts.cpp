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

}  // namespace

Metrics count_work(const PlannedKernel& planned, const Device& device, const PowerModel& power,
                   double data_activity) {
  const Kernel& kernel = planned.kernel;
  const auto& levels = device.hardware.levels;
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
      work.reads[level] += planned.traffic.parts[part].reads[level - kFirstShared];
      work.writes[level] += planned.traffic.parts[part].writes[level - kFirstShared];
    }
  }
  const std::size_t memory = device.hardware.main_level();
  for (std::size_t tier = memory + 1; tier < levels.size(); ++tier) {
    work.staged[tier] = planned.traffic.staged[tier - kFirstShared];
    work.reads[tier] += work.staged[tier];
    work.staged[memory] += work.staged[tier];
  }
  work.writes[memory] += work.staged[memory];
  // Padding and masked scores are zeros, which switch next to nothing.
  const double activity = device.profile.families[kernel.family].activity * data_activity;
  work.energy = (power.products(work.flops, kernel.dtype) + power.vector(work.vector_flops)) * activity;
  for (std::size_t level = 0; level < levels.size(); ++level) {
    work.level_energy[level] =
        power.traffic(levels[level], work.traffic(level)) * (levels[level].on_chip() ? activity : 1);
    work.energy += work.level_energy[level];
  }
  return work;
}

Metrics count_work(const Communication& collective, const Hardware& hardware, const PowerModel& power) {
  Metrics work{.sent = collective.sent};
  for (std::size_t level = kFirstShared; level <= hardware.main_level(); ++level) {
    work.reads[level] = collective.memory_reads;
    work.writes[level] = collective.memory_writes;
    work.level_energy[level] = power.traffic(hardware.levels[level], work.traffic(level));
    work.energy += work.level_energy[level];
  }
  work.waits[Wait::link] = collective.transfer;
  work.waits[Wait::latency] = collective.latency;
  return work;
}

Switching switching_energy(const Metrics& work, const Hardware& hardware) {
  Joules off_chip;
  for (std::size_t level = hardware.main_level(); level < hardware.levels.size(); ++level)
    off_chip += work.level_energy[level];
  return {work.energy - off_chip, off_chip};
}

void settle_energy(Metrics& work, const Hardware& hardware, const PowerModel& power, Hertz clock) {
  const Switching energy = switching_energy(work, hardware);
  const double factor = power.voltage_factor(clock);
  for (std::size_t level = 0; level < hardware.main_level(); ++level) work.level_energy[level] *= factor;
  work.energy = energy.on_chip * factor + energy.off_chip + power.idle() * work.time;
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
  consider(busiest_core.port, metrics.level_waits[kFirstShared]);
  for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
    consider(device.shared[level], metrics.level_waits[kFirstShared + level]);
  }
  const Seconds busy = std::min(busiest.first, running);
  *busiest.second += busy;
  metrics.waits[Wait::latency] += running - busy;
}

}  // namespace tilesim
