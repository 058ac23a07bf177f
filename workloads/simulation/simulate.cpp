#include "workloads/simulation/simulate.hpp"

#include <limits>
#include <set>

#include "sim/engine.hpp"
#include "workloads/kernels/declaration.hpp"
#include "workloads/simulation/accounts.hpp"
#include "workloads/simulation/inspection.hpp"

namespace tilesim {
namespace {

std::set<TensorId> written_by_collectives(const OpGraph& graph) {
  std::set<TensorId> written;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      if (std::holds_alternative<Collective>(op.shape)) written.insert(op.writes.front().tensor);
    }
  }
  return written;
}

std::size_t count_launches(const Plan& plan) {
  std::size_t launches = 0;
  for (const PlannedSegment& segment : plan) {
    for (const PlannedOp& op : segment.ops) launches += op.launches();
  }
  return launches;
}

// Of the wall-clock time.
double planning_share(const Conditions& conditions) { return conditions.detail == Detail::folded ? 1 : 0; }

class Simulation {
 public:
  Simulation(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
             Choices& choices, Progress progress)
      : graph_(graph),
        device_(device),
        stack_(stack),
        conditions_(conditions),
        launch_(conditions.launch.value_or(stack.launch)),
        benchmark_(conditions.caller == Caller::benchmark),
        memory_(device.hardware.main_level()),
        power_(device),
        timing_(progress.between(planning_share(conditions), 1)),
        plan_(make_plan(graph, device, stack, conditions, choices,
                        progress.between(0, planning_share(conditions)))),
        communicated_(written_by_collectives(graph)) {
    runs_.reserve(count_launches(plan_));
    for (const PlannedSegment& segment : plan_) {
      const double count = segment.repeats * product(graph.copies);
      for (const PlannedOp& op : segment.ops) {
        for (const PlannedKernel& kernel : op.kernels)
          runs_.push_back({&kernel, count,
                           count_work(kernel, device, power_, benchmark_ ? stack.benchmark.activity : 1)});
        if (op.collective)
          runs_.push_back({nullptr, count, count_work(*op.collective, device.hardware, power_)});
      }
    }
    prefetches_ = std::ranges::any_of(runs_, [&](const Run& run) { return bool(run.work.staged[memory_]); });
  }

  Result run() {
    const Hertz clock = govern();
    if (clock != timed_at_ || conditions_.detail != Detail::folded) time_kernels(clock, conditions_.detail);
    Result result{.clock = clock};
    result.ops.reserve(runs_.size() + 1);
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      for (const PlannedOp& op : segment.ops) {
        const auto own = std::span(run, op.launches());
        result.add(account(op, own, clock));
        run += std::ssize(own);
      }
    }
    if (!benchmark_ && closing())
      result.add(idling("scheduler", Component::head, Wait::launch, closing(), power_));
    if (conditions_.inspect) result.inspected = inspect(result);
    return result;
  }

 private:
  struct Run {
    const PlannedKernel* planned;  // none for a collective
    double count;
    Figures work;  // of one launch
    BlockCost cost = {};
    Seconds running = {};  // of one launch
    std::size_t tasks = 0;
    QueuedTime queued = {};
  };

  bool times_gemms() const { return benchmark_ && timed_as_gemm(plan_.back().ops.back().op->shape); }
  double per_call() const { return times_gemms() ? stack_.benchmark.gemms_per_call : 1; }

  // What is paid once, at the end of a timed call or a step.
  Seconds closing() const {
    if (launch_ == Launch::kernel) return {};
    if (benchmark_ && launch_ == Launch::eager) return stack_.benchmark.synchronise;
    if (benchmark_) return times_gemms() ? stack_.benchmark.gemm_gap : stack_.benchmark.replay;
    if (graph_.sampled == 0) return {};
    return stack_.step_host + stack_.serving.sequence_host * product(graph_.sampled, graph_.copies);
  }

  QueuedKernel time_run(const PlannedOp& op, Run& run, Hertz clock, Detail detail) const {
    if (run.planned != nullptr) {
      run.cost = cost_block(run.planned->kernel, run.planned->traffic, device_, clock);
      const sim::TaskGraph graph = lower_kernel(*run.planned, run.cost, detail);
      run.running = sim::to_seconds(sim::run(graph));
      run.tasks = graph.tasks().size();
    } else {
      run.running = run.work.waits[Wait::latency] + run.work.waits[Wait::link];
    }
    QueuedKernel queued{.device = run.running + launch_cost(device_, launch_),
                        .collective = run.planned == nullptr};
    const bool gemm = run.planned != nullptr && is_gemm(run.planned->kernel.family);
    if (launch_ == Launch::eager) queued.host = stack_.host + (gemm ? stack_.gemm_host : Seconds{});
    if (communicated_.empty() && !prefetches_) return queued;

    queued.prefetch.bytes = run.work.staged[memory_];
    for (std::size_t index = memory_; index < device_.hardware.levels.size(); ++index) {
      const MemoryLevel& level = device_.hardware.levels[index];
      const Bandwidth sustained = level.bandwidth(clock) * device_.profile.memory_sustained;
      const Bytes staged = run.work.staged[index];
      queued.loads[index - memory_] =
          std::min(1.0, (run.work.traffic(index) - staged) / sustained / queued.device);
      queued.prefetch.busy[index - memory_] = staged / sustained;
      if (staged) queued.prefetch.latency = std::max(queued.prefetch.latency, level.latency(clock));
    }
    queued.awaits_collective =
        std::ranges::any_of(op.op->reads, [&](const Use& use) { return communicated_.contains(use.tensor); });
    return queued;
  }

  Seconds time_kernels(Hertz clock, Detail detail) {
    const bool back_to_back =
        benchmark_ && (launch_ == Launch::graph || (launch_ == Launch::eager && stack_.benchmark.queued));
    // A layer alone stands for one among many.
    LaunchQueue queue{
        .closing = closing(),
        .steady_only = benchmark_ ? back_to_back : plan_.size() == 1,
        .overlaps = stack_.serving.overlap != Overlap::none && !communicated_.empty() && runs_.size() > 1,
        .copies = graph_.copies,
        .buffer = prefetches_ ? conditions_.placement.prefetch : Bytes{}};
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      queue.segments.push_back({{}, segment.repeats});
      for (const PlannedOp& op : segment.ops) {
        for (std::size_t i = 0; i < op.launches(); ++i) {
          if (detail != Detail::folded)
            timing_.report(static_cast<std::size_t>(run - runs_.begin()), runs_.size());
          queue.segments.back().kernels.push_back(time_run(op, *run++, clock, detail));
        }
      }
    }
    if (back_to_back) queue.segments.front().kernels.front().host += stack_.benchmark.call_host / per_call();

    const std::vector<QueuedTime> times = run_launch_queue(queue);
    Seconds total = times.back().added;
    for (std::size_t i = 0; i < runs_.size(); ++i) total += (runs_[i].queued = times[i]).added;
    if (benchmark_) runs_.front().queued.added += times.back().added;
    timed_at_ = clock;
    queue_ = std::move(queue);
    return total;
  }

  // The clock is always settled at `folded`, so that the levels of detail differ in nothing else.
  Hertz govern() {
    Figures work;
    for (const Run& run : runs_) work.add(run.work, run.count);
    const double repeats = times_gemms() ? stack_.benchmark.gemm_repeats
                           : benchmark_  ? stack_.benchmark.repeats
                                         : std::numeric_limits<double>::infinity();
    return power_.governed_clock(switching_energy(work, device_.hardware), repeats, conditions_.sustained,
                                 [&](Hertz clock) { return time_kernels(clock, Detail::folded); });
  }

  // Of main memory and the tiers, the level that would take longest over its bytes.
  template <class BytesAt>
  std::size_t slowest_memory(const BytesAt& bytes_at) const {
    const auto time = [&](std::size_t level) {
      return bytes_at(level) / device_.hardware.levels[level].fixed_bandwidth;
    };
    std::size_t slowest = memory_;
    for (std::size_t tier = memory_ + 1; tier < device_.hardware.levels.size(); ++tier) {
      if (time(tier) > time(slowest)) slowest = tier;
    }
    return slowest;
  }

  Figures figures_of(const Run& run) const {
    Figures one = run.work;
    if (run.planned != nullptr) add_waits(one, *run.planned, run.cost, run.running);
    Figures all;
    all.add(one, run.count);
    all.time = run.queued.added;
    all.busy = (run.running + launch_cost(device_, Launch::kernel)) * run.count + run.queued.contended;
    const auto direct = [&](std::size_t level) { return one.traffic(level) - one.staged[level]; };
    const auto staged = [&](std::size_t level) { return level == memory_ ? Bytes{} : one.staged[level]; };
    all.level_waits[slowest_memory(direct)] += run.queued.contended;
    all.level_waits[slowest_memory(staged)] += run.queued.stalled;
    const Seconds spare = all.time - run.running * run.count - run.queued.contended - run.queued.stalled;
    all.waits[Wait::launch] = std::max(spare, Seconds{});
    if (run.planned == nullptr && spare < Seconds{}) {  // some of it was hidden
      for (const Wait wait : {Wait::link, Wait::latency}) all.waits[wait] *= all.time / (all.time - spare);
    }
    return all;
  }

  OpResult account(const PlannedOp& planned, std::span<const Run> runs, Hertz clock) const {
    const Hardware& hardware = device_.hardware;
    const Operator& op = *planned.op;
    OpResult result{op.name, kind_of(op.shape), op.component, runs.front().count};
    for (std::size_t position = 0; position < runs.size(); ++position) {
      const Run& run = runs[position];
      const Figures figures = figures_of(run);
      result.figures.add(figures);
      if (run.planned == nullptr) continue;
      const Kernel& kernel = run.planned->kernel;
      if (result.mapping == Mapping{}) result.mapping = kernel.mapping;
      const double lanes = product(run.planned->lanes.cores, run.planned->lanes.per_core);
      result.kernels.push_back(
          {kernel.name, position, kernel.family, kernel.dtype, kernel.mapping, kernel.footprint,
           occupancy_of(kernel, hardware), kernel.grid.blocks(), kernel.grid.blocks() / lanes,
           run.running + launch_cost(device_, Launch::kernel), product(run.tasks), run.count, figures});
      if (conditions_.inspect) result.kernels.back().alternatives = planned.alternatives[position];
    }
    if (planned.collective) result.algorithm = planned.collective->algorithm;
    result.figures.flops = useful_flops(op.shape) * result.count;
    result.figures.compulsory = compulsory_bytes(op) * result.count;
    settle_energy(result.figures, hardware, power_, clock);
    return result;
  }

  std::shared_ptr<const InspectedGraph> inspect(const Result& result) const {
    InspectedGraph inspected{graph_, queue_, {}, result.clock, result.total.time};
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      std::vector<InspectedLaunch>& launches = inspected.segments.emplace_back();
      for (std::size_t index = 0; index < segment.ops.size(); ++index) {
        const PlannedOp& op = segment.ops[index];
        for (std::size_t i = 0; i < op.launches(); ++i, ++run) {
          InspectedLaunch& launch =
              launches.emplace_back(InspectedLaunch{.op = index, .cost = run->cost, .running = run->running});
          launch.figures.add(figures_of(*run), 1 / run->count);
          if (op.collective) launch.algorithm = op.collective->algorithm;
          if (run->planned != nullptr) launch.kernel = *run->planned;
        }
      }
    }
    return std::make_shared<const InspectedGraph>(std::move(inspected));
  }

  const OpGraph& graph_;
  const Device& device_;
  const Stack& stack_;
  const Conditions& conditions_;
  Launch launch_;
  bool benchmark_;
  bool prefetches_ = false;
  std::size_t memory_;  // main memory's level
  PowerModel power_;
  Progress timing_;
  Plan plan_;
  std::set<TensorId> communicated_;
  std::vector<Run> runs_;
  LaunchQueue queue_;
  Hertz timed_at_;
};

}  // namespace

Result simulate(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                Choices* choices, Progress progress) {
  Choices own;
  Choices& kept = choices != nullptr ? *choices : own;
  if (!conditions.clock) return Simulation(graph, device, stack, conditions, kept, progress).run();
  Device pinned = device;
  pinned.hardware.clock = conditions.clock;
  // A locked clock stands in for the governor, which leaves the cost of a launch alone.
  Profile& profile = pinned.profile;
  for (Seconds* cost : {&profile.launch_ramp, &profile.graph_gap, &profile.stream_gap})
    *cost *= conditions.clock / device.hardware.clock;
  return Simulation(graph, pinned, stack, conditions, kept, progress).run();
}

}  // namespace tilesim
