#include "workloads/lowering/block_cost.hpp"

#include "support/roots.hpp"

namespace tilesim {
namespace {

struct PipeTime {
  Seconds time;
  CoreLimit limit;
};

class Rates {
 public:
  Rates(const Kernel& kernel, const Device& device, Hertz clock)
      : kernel_(kernel),
        hardware_(device.hardware),
        profile_(device.profile),
        family_(profile_.families[kernel.family]),
        clock_(clock) {}

  // SMEM and registers feed whichever pipe leads the part, and hold it up when they are the slower.
  PipeTime matrix(const Compute& work) const {
    if (!work.products) return {{}, CoreLimit::matrix};
    const CoreLimit unit = hardware_.on_matrix_unit(kernel_.dtype) ? CoreLimit::matrix : CoreLimit::vector;
    const double share = family_.matrix_share * kernel_.speed;
    return fed({work.products / hardware_.product_rate(kernel_.dtype) / clock_ / share, unit}, work);
  }

  PipeTime vector(const Compute& work) const {
    const Cycles issue = 2 * (work.vector + work.bookkeeping) / hardware_.vector_rate;
    const Cycles special = work.sfu / hardware_.sfu_rate;
    const PipeTime pipe{std::max(issue, special) / clock_ / family_.vector_share,
                        special > issue ? CoreLimit::sfu : CoreLimit::vector};
    return work.products ? pipe : fed(pipe, work);
  }

  Demand demand(Part part, const Traffic& traffic) const {
    Demand result{.matrix = matrix(kernel_.compute[part]).time, .vector = vector(kernel_.compute[part]).time};
    // The two pipes share issue slots, so part of the shorter one's work lengthens the longer.
    auto [shorter, longer] = result.matrix < result.vector ? std::tie(result.matrix, result.vector)
                                                           : std::tie(result.vector, result.matrix);
    const Seconds exposed = shorter * family_.vector_exposed;
    longer += exposed;
    // A sequential core has one instruction stream, so a clash holds up both.
    shorter += hardware_.core.sequential ? exposed : exposed * -1;

    for (const Operand& operand : kernel_.operands) {
      if (operand.part == part)
        result.port += operand.tile / hardware_.core.port / clock_ / family_.port_share;
    }
    const double runs = kernel_.runs(part);
    const auto levels = hardware_.shared_levels();
    const std::size_t memory = hardware_.caches();
    // What a kernel's pattern of accesses costs in main memory's banks says nothing of the link to a tier.
    for (std::size_t i = memory + 1; i < levels.size(); ++i) {
      result.shared[i] = (traffic.reads[i] + traffic.writes[i]) /
                         (levels[i].bandwidth(clock_) * profile_.memory_sustained * runs);
    }
    for (std::size_t i = 0; i <= memory; ++i) {
      const bool cache = levels[i].on_chip();
      const double share = std::min(1.0, cache ? profile_.cache_sustained * family_.cache_share
                                               : profile_.memory_sustained * family_.memory_share);
      const double write_cost = cache ? family_.store_cost : profile_.memory_write_cost;
      result.shared[i] =
          (traffic.reads[i] + traffic.writes[i] * write_cost) / (levels[i].bandwidth(clock_) * share * runs);
    }
    return result;
  }

 private:
  PipeTime fed(PipeTime pipe, const Compute& work) const {
    const Seconds smem = (work.smem_reads + work.smem_writes) / hardware_.smem().bandwidth(clock_);
    const Seconds registers =
        (work.registers + kVectorRegisterBytes * work.vector.value) / hardware_.registers().bandwidth(clock_);
    return std::ranges::max(
        std::array{pipe, PipeTime{smem, CoreLimit::smem}, PipeTime{registers, CoreLimit::registers}}, {},
        &PipeTime::time);
  }

  const Kernel& kernel_;
  const Hardware& hardware_;
  const Profile& profile_;
  const FamilyProfile& family_;
  Hertz clock_;
};

// What keeps a step from getting main memory's sustained bandwidth.
void add_conflicts(PerSharedLevel<Seconds>& step, std::size_t memory, const Kernel& kernel,
                   const Traffic& loop, Lanes lanes, const Profile& profile) {
  // The first wave starts together and strides through the channels in step. Later blocks have drifted apart.
  const double first_wave = std::min(1.0, product(lanes.cores, lanes.per_core) / kernel.grid.blocks());
  step[memory] *= 1 + profile.families[kernel.family].lockstep_loss * first_wave;

  // Hits and misses go through the same slices, so a busy cache holds up the misses.
  Bytes missed;
  for (std::size_t level = memory; level < kMaxSharedLevels; ++level) missed += loop.reads[level];
  if (loop.reads.front() <= missed) return;
  const Seconds hits = step.front() * (1 - missed / loop.reads.front());
  step[memory] += std::min(hits, step[memory]) * profile.cache_blocking;
}

// Where plain address bits pick the channel, rows that lie a large power of two apart crowd into a few.
double crowding(const Kernel& kernel, const Profile& profile) {
  return std::clamp(kernel.stride / profile.cache_interleave, 1.0, profile.cache_crowding);
}

// A load waits in main memory's queues for longer as they fill, which in turn slows the kernel that fills
// them. The two settle where latency = idle x (1 + q u / (1 - u)) at the utilisation u that it allows.
void add_queueing(BlockCost& cost, const Kernel& kernel, const KernelTraffic& traffic, Lanes lanes,
                  const Device& device, Hertz clock) {
  const Grid& grid = kernel.grid;
  const auto levels = device.hardware.shared_levels();
  const std::size_t memory = device.hardware.caches();
  const Seconds busy = cost.demand(grid.blocks(), grid.steps()).shared[memory];
  const Seconds wait_scale =
      levels[memory].latency(clock) * device.profile.families[kernel.family].queueing * traffic.wait[memory];
  if (!busy || !wait_scale) return;
  const auto surplus = [&](double queue) {
    cost.load_latency = cost.idle_latency + wait_scale * queue;
    const Seconds spare = estimate(cost, grid, lanes) - busy;
    return queue * (spare / busy) - 1;
  };
  // Time only grows with the queue, so the queue at no wait is the longest that there can be.
  constexpr double kLongestQueue = 1e3;
  const double longest = 1 / std::max((estimate(cost, grid, lanes) - busy) / busy, 1 / kLongestQueue);
  const double queue = surplus(longest) < 1e-9 ? longest : find_root(surplus, 0, longest);
  cost.load_latency = cost.idle_latency + wait_scale * queue;
}

BlockCost cost_unqueued(const Kernel& kernel, const KernelTraffic& traffic, Lanes lanes, const Device& device,
                        Hertz clock) {
  const FamilyProfile& family = device.profile.families[kernel.family];
  const Rates rates(kernel, device, clock);
  const auto levels = device.hardware.shared_levels();

  Seconds memory_latency = levels.front().latency(clock);
  const std::size_t memory = device.hardware.caches();
  for (std::size_t i = 1; i < levels.size(); ++i) {
    // A tier is reached from the last cache, not through main memory.
    const MemoryLevel& before = levels[std::min(i, std::max<std::size_t>(memory, 1)) - 1];
    memory_latency += std::max(levels[i].latency(clock) - before.latency(clock), Seconds{}) * traffic.wait[i];
  }
  const Seconds idle_latency = memory_latency + (family.load_latency + kernel.load_delay) / clock +
                               device.hardware.smem().latency(clock);
  const Seconds round_trip = levels.front().latency(clock) + family.load_latency / clock;
  BlockCost cost{
      .prologue = rates.demand(Part::prologue, traffic.parts[Part::prologue]),
      .step = rates.demand(Part::loop, traffic.parts[Part::loop]),
      .epilogue = rates.demand(Part::epilogue, traffic.parts[Part::epilogue]),
      .idle_latency = idle_latency,
      .load_latency = idle_latency,
      .step_latency = (family.step_latency + kernel.array_fill) / clock,
      .epilogue_latency =
          (family.block_latency + kernel.block_sync) / clock + round_trip * kernel.serial_loads,
      .handoff_latency = kernel.overlaps_epilogue ? family.handoff_latency / clock : Seconds{},
      .kernel_latency = (family.kernel_latency + kernel.setup) / clock,
      .buffers = product(kernel.buffers),
      .persistent = kernel.persistent,
      .overlaps_epilogue = kernel.overlaps_epilogue,
      .overlaps_vector = kernel.overlaps_vector,
      .matrix_limit = rates.matrix(kernel.compute[Part::loop]).limit,
      .vector_limit = rates.vector(kernel.compute[Part::loop]).limit,
  };

  // Little's law: a core has only so many requests open, so a long wait for each caps what it can draw.
  // DMA asks for whole tiles, so only its buffers bound it.
  const Bytes requested = traffic.parts[Part::loop].reads.front() / kernel.grid.steps();
  if (!device.hardware.core.sequential)
    cost.step.port = std::max(cost.step.port, memory_latency * (requested / family.in_flight));

  add_conflicts(cost.step.shared, memory, kernel, traffic.parts[Part::loop], lanes, device.profile);
  cost.step.shared.front() *= crowding(kernel, device.profile);
  return cost;
}

}  // namespace

Lanes lanes_of(const Kernel& kernel, const Hardware& hardware) {
  const Count cluster = std::clamp<Count>(kernel.mapping.cluster, 1, hardware.cores);
  const Count resident = occupancy_of(kernel, hardware).blocks;
  if (resident == 0) throw InputError("{} {}", kernel.name, explain_misfit(hardware, kernel.footprint));
  return {hardware.cores - hardware.cores % cluster, kernel.persistent ? 1 : resident};
}

BlockCost cost_block(const Kernel& kernel, const KernelTraffic& traffic, const Device& device, Hertz clock) {
  const Lanes lanes = lanes_of(kernel, device.hardware);
  BlockCost cost = cost_unqueued(kernel, traffic, lanes, device, clock);
  add_queueing(cost, kernel, traffic, lanes, device, clock);
  return cost;
}

Seconds estimate(const Kernel& kernel, const KernelTraffic& traffic, const Device& device, Seconds limit) {
  const Lanes lanes = lanes_of(kernel, device.hardware);
  BlockCost cost = cost_unqueued(kernel, traffic, lanes, device, device.hardware.clock);
  // Queues only add time, and finding their length is most of the work.
  if (estimate(cost, kernel.grid, lanes) >= limit) return kNever;
  add_queueing(cost, kernel, traffic, lanes, device, device.hardware.clock);
  const Seconds even = estimate(cost, kernel.grid, lanes);
  return even >= limit ? kNever : std::max(even, estimate_ragged(cost, kernel.grid, lanes));
}

}  // namespace tilesim
