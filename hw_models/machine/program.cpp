#include "hw_models/machine/program.hpp"

#include <algorithm>
#include <utility>

#include "hw_models/kernel/lowering.hpp"
#include "hw_models/machine/accounts.hpp"

namespace tilesim {

namespace {

KernelTiming time_kernel(const PlannedKernel& planned, const Device& device, Hertz clock, Detail detail) {
  KernelTiming timing{cost_block(planned.kernel, planned.traffic, planned.slots, device, clock)};
  const auto [graph, memory] = lower_kernel(planned, timing.cost, detail);
  timing.running = sim::to_seconds(sim::run(graph, {}, memory.get()));
  timing.tasks = graph.tasks().size();
  if (memory) timing.observed = std::make_shared<KernelTraffic>(memory->traffic());
  return timing;
}

const KernelTiming& time_at_step(const CompiledKernel& kernel, const Device& device, Hertz clock) {
  // The same step may have been reached by other arithmetic.
  const auto same = [&](const KernelTiming& known) { return std::abs(known.cost.clock / clock - 1) < 1e-9; };
  const auto found = std::ranges::find_if(kernel.at_clock_steps, same);
  if (found != kernel.at_clock_steps.end()) return *found;
  return kernel.at_clock_steps.emplace_back(time_kernel(kernel.planned, device, clock, Detail::folded));
}

class Execution {
 public:
  Execution(const Program& program, const Device& device, Progress progress)
      : program_(program),
        device_(device),
        hardware_(device.hardware),
        power_(device),
        progress_(progress),
        memory_(hardware_.main_level()),
        first_shared_(memory_ - hardware_.caches()) {
    timed_.launches.reserve(program.launches.size());
    for (const Program::Segment& segment : program.segments) {
      timed_.queue.segments.push_back({{}, segment.repeats});
      timed_.queue.segments.back().kernels.reserve(segment.end - timed_.launches.size());
      while (timed_.launches.size() < segment.end) {
        const Launch& launch = program.launches[timed_.launches.size()];
        timed_.launches.push_back(
            {{},
             segment.repeats * as_double(program.copies),
             launch.kernel ? launch.kernel->work : count_work(launch.communication, hardware_)});
        timed_.queue.segments.back().kernels.push_back(launch.queued);
        if (timed_.launches.back().metrics.staged[memory_]) timed_.queue.buffer = program.prefetch_buffer;
        concurrent_ = concurrent_ || launch.queued.stream != kMainStream;
      }
    }
    timed_.queue.closing = program.host_context.closing;
    timed_.queue.steady_only = program.host_context.steady;
    timed_.queue.copies = program.copies;
    timed_.queue.segments.front().kernels.front().host += program.host_context.calling;
  }

  // The clock is always settled at `folded`, so that the other levels run each kernel once.
  TimedProgram run(Detail detail) && {
    Metrics work;
    for (const TimedLaunch& launch : timed_.launches) work.add(launch.metrics, launch.count);
    const Hertz clock = power_.governed_clock(
        switching_energy(work, hardware_), {program_.host_context.repeats, program_.sustained},
        [&](Hertz tried) { return time_at(tried, Detail::folded); }, program_.clock_step);
    if (program_.slowest_clock < 1) {
      const Seconds slowest = time_at(clock * program_.slowest_clock, Detail::folded);
      timed_.straggling = max(slowest - time_at(clock, Detail::folded), {});
    }
    if (clock != timed_.clock || detail != Detail::folded) time_at(clock, detail);
    std::size_t index = 0;
    for (const QueuedSegment& segment : timed_.queue.segments) {
      for (const QueuedKernel& queued : segment.kernels) account(index++, queued);
    }
    return std::move(timed_);
  }

 private:
  Seconds time_at(Hertz clock, Detail detail) {
    timed_.clock = clock;
    std::size_t index = 0;
    for (QueuedSegment& segment : timed_.queue.segments) {
      for (QueuedKernel& queued : segment.kernels) {
        if (detail != Detail::folded) progress_.report(index, timed_.launches.size());
        const Launch& launch = program_.launches[index];
        TimedLaunch& timed = timed_.launches[index++];
        if (!launch.kernel) {
          timed.timing.running = launch.communication.latency + launch.communication.transfer;
        } else if (const auto& units = launch.kernel->in_memory; units && detail != Detail::folded) {
          timed.timing = time_kernel(launch.kernel->planned, *units, units->hardware.clock, detail);
        } else if (units || (clock == hardware_.clock && detail == Detail::folded)) {
          timed.timing = launch.kernel->at_full_clock;
        } else if (program_.clock_step && detail == Detail::folded) {
          timed.timing = time_at_step(*launch.kernel, device_, clock);
        } else {
          timed.timing = time_kernel(launch.kernel->planned, device_, clock, detail);
        }
        if (const auto& observed = timed.timing.observed)
          timed.metrics =
              count_work(launch.kernel->planned.kernel, *observed, device_, program_.host_context.activity);
        if (launch.in_collective) {
          const BlockCost& cost = timed.timing.cost;
          timed.timing.running =
              max(timed.timing.running - cost.kernel_latency - cost.idle_latency, cost.epilogue_latency);
        }
        queued.device =
            timed.timing.running + (launch.in_collective ? Seconds{} : launch_cost(device_, program_.mode));
        if (launch.communication.recorded) queued.device -= launch_cost(device_, LaunchMode::kernel);
        if (concurrent_ || timed_.queue.buffer) set_load(launch, timed, queued);
      }
    }
    times_ = run_launch_queue(timed_.queue);
    Seconds total = times_.back().added;
    for (std::size_t i = 0; i < index; ++i) total += times_[i].added;
    Seconds host = times_.back().added;
    for (const QueuedSegment& segment : timed_.queue.segments) {
      for (const QueuedKernel& queued : segment.kernels)
        host += queued.host * (segment.repeats * as_double(program_.copies));
    }
    host_bound_ = host > total * 0.99;
    if (!program_.host_context.closing_is_apart) times_.front().added += times_.back().added;
    return total;
  }

  // A kernel needs the cores for as long as their busiest unit works. A collective holds its own throughout.
  void set_load(const Launch& launch, const TimedLaunch& timed, QueuedKernel& queued) const {
    const Metrics& work = timed.metrics;
    const auto take = [&](std::size_t resource, Seconds busy) {
      queued.load[resource] = std::min(1.0, busy / queued.device);
    };
    queued.prefetch = {work.staged[memory_]};
    for (std::size_t index = first_shared_; index < hardware_.levels.size(); ++index) {
      const MemoryLevel& level = hardware_.levels[index];
      const Bandwidth sustained =
          level.bandwidth(timed_.clock) *
          (level.on_chip() ? device_.profile.cache_sustained : device_.profile.memory_sustained);
      const Bytes staged = work.staged[index];
      take(index - first_shared_, (work.traffic(index) - staged) / sustained);
      queued.prefetch.busy[index - first_shared_] = staged / sustained;
      if (staged) queued.prefetch.latency = std::max(queued.prefetch.latency, level.latency(timed_.clock));
    }
    if (launch.kernel && launch.kernel->in_memory) return take(memory_ - first_shared_, timed.timing.running);
    if (launch.kernel) {
      const Grid& grid = launch.kernel->planned.kernel.grid;
      const Demand all = timed.timing.cost.demand(grid.blocks(), grid.iterations());
      take(kCoreLoad, max(max(all.matrix, all.vector), all.port) / as_double(hardware_.cores));
      if (queued.stream == kMainStream)
        take(kPlaceLoad, timed.timing.running * std::min(1.0, grid.blocks() / as_double(hardware_.cores)));
      return;
    }
    const Seconds held =
        timed.timing.running * (as_double(launch.communication.cores) / as_double(hardware_.cores));
    take(kCoreLoad, held);
    take(kPlaceLoad, held);
    for (std::size_t kind = 0; kind < kLinkClasses; ++kind)
      take(kLinkLoad + kind, launch.communication.transfer * launch.links[kind]);
  }

  // Of main memory and the tiers, the level that would take longest over its bytes.
  template <class BytesAt>
  std::size_t slowest_memory(const BytesAt& bytes_at) const {
    const auto time = [&](std::size_t level) {
      return bytes_at(level) / hardware_.levels[level].bandwidth(timed_.clock);
    };
    std::size_t slowest = memory_;
    for (std::size_t tier = memory_ + 1; tier < hardware_.levels.size(); ++tier) {
      if (time(tier) > time(slowest)) slowest = tier;
    }
    return slowest;
  }

  // The wait for the resource that this launch and the heaviest user on another stream ask most of together.
  Seconds& contention_wait(Metrics& metrics, const QueuedKernel& own) const {
    Load both{};
    for (const QueuedSegment& segment : timed_.queue.segments) {
      for (const QueuedKernel& other : segment.kernels) {
        for (std::size_t i = 0; other.stream != own.stream && i < both.size(); ++i)
          both[i] = std::max(both[i], own.load[i] > 0 ? own.load[i] + other.load[i] : 0);
      }
    }
    const auto resource = static_cast<std::size_t>(std::ranges::max_element(both) - both.begin());
    if (resource < kCoreLoad) return metrics.level_waits[first_shared_ + resource];
    return metrics.waits[resource >= kLinkLoad  ? Wait::link
                         : metrics.issued_flops ? Wait::matrix
                                                : Wait::vector];
  }

  // From the work of one launch to the figures of them all.
  void account(std::size_t index, const QueuedKernel& queued) {
    const auto [added, contended, stalled] = times_[index];
    TimedLaunch& timed = timed_.launches[index];
    const Seconds running = timed.timing.running;
    Metrics one = std::exchange(timed.metrics, {});
    const auto& kernel = program_.launches[index].kernel;
    // Where the host or the power limit sets the pace, no faster resource would help.
    if (kernel && kernel->in_memory && !host_bound_) {
      one.waits[Wait::in_memory] = running;
    } else if (kernel && (host_bound_ || power_.starves(timed_.clock))) {
      one.waits[host_bound_ ? Wait::launch : Wait::power] = running;
    } else if (kernel) {
      const auto& observed = timed.timing.observed;
      add_waits(one, kernel->planned,
                observed ? cost_block(kernel->planned.kernel, *observed, kernel->planned.slots, device_,
                                      timed_.clock)
                         : timed.timing.cost,
                running);
    }
    Metrics& all = timed.metrics;
    all.add(one, timed.count);
    all.time = added;
    const Seconds ramp =
        program_.launches[index].in_collective || program_.launches[index].communication.recorded
            ? Seconds{}
            : launch_cost(device_, LaunchMode::kernel);
    all.busy = (running + ramp) * timed.count + contended;
    const auto direct = [&](std::size_t level) { return one.traffic(level) - one.staged[level]; };
    const auto staged = [&](std::size_t level) { return level == memory_ ? Bytes{} : one.staged[level]; };
    (concurrent_ ? contention_wait(all, queued) : all.level_waits[slowest_memory(direct)]) += contended;
    all.level_waits[slowest_memory(staged)] += stalled;
    const Seconds spare = added - running * timed.count - contended - stalled;
    all.waits[Wait::launch] += std::max(spare, Seconds{});
    if (queued.stream == kMainStream || spare >= Seconds{}) return;
    // The rest of it was hidden under the main stream's work.
    for (Seconds& wait : all.waits) wait *= added / (added - spare);
    for (Seconds& wait : all.level_waits) wait *= added / (added - spare);
  }

  const Program& program_;
  const Device& device_;
  const Hardware& hardware_;
  PowerModel power_;
  Progress progress_;
  std::size_t memory_;  // main memory's level
  std::size_t first_shared_;
  bool concurrent_ = false;
  bool host_bound_ = false;
  TimedProgram timed_;  // each launch's figures are those of one, until it is accounted for
  std::vector<QueuedTime> times_;
};

}  // namespace

CompiledKernel::CompiledKernel(PlannedKernel&& placed, const Device& device, double activity)
    : planned(std::move(placed)),
      work(count_work(planned.kernel, planned.traffic, device, activity)),
      at_full_clock(time_kernel(planned, device, device.hardware.clock, Detail::folded)) {}

TimedProgram run_program(const Program& program, const Device& device, Detail detail, Progress progress) {
  return Execution(program, device, progress).run(detail);
}

}  // namespace tilesim
