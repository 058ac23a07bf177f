#include "workloads/simulation/simulate.hpp"

#include <limits>
#include <numeric>

#include "workloads/simulation/accounts.hpp"
#include "workloads/simulation/launch_queue.hpp"

namespace tilesim {
namespace {

class Simulation {
 public:
  Simulation(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
             Choices& choices)
      : device_(device),
        stack_(stack),
        conditions_(conditions),
        launch_(conditions.launch.value_or(stack.launch)),
        benchmark_(conditions.caller == Caller::benchmark),
        power_(device),
        plan_(make_plan(graph, device, stack, conditions, choices)) {
    for (const PlannedSegment& segment : plan_) {
      for (const PlannedOp& op : segment.ops) {
        for (const PlannedKernel& kernel : op.kernels)
          runs_.push_back(
              {&kernel, count_work(kernel, device, power_, benchmark_ ? stack.benchmark.activity : 1)});
        if (op.collective) runs_.push_back({nullptr, count_work(*op.collective, device.hardware, power_)});
      }
    }
  }

  Result run() {
    const Hertz clock = govern();
    if (clock != timed_at_ || conditions_.detail != Detail::folded) time_kernels(clock, conditions_.detail);
    Result result{.clock = clock};
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      for (const PlannedOp& op : segment.ops) {
        const auto own = std::span(run, op.launches());
        result.add(account(op, own, segment.repeats, clock));
        run += std::ssize(own);
      }
    }
    return result;
  }

 private:
  struct Run {
    const PlannedKernel* planned;  // none for a collective
    Figures work;                  // of one launch
    BlockCost cost = {};
    Seconds running = {};  // of one launch
    Seconds added = {};    // by all its repeats
  };

  bool times_gemms() const {
    return benchmark_ && std::holds_alternative<Gemm>(plan_.back().ops.back().op->shape);
  }
  double per_call() const { return times_gemms() ? stack_.benchmark.gemms_per_call : 1; }

  // What is paid once for the whole of a timed call or a step.
  Seconds call_overhead() const {
    if (launch_ == Launch::kernel) return {};
    if (!benchmark_) return plan_.size() > 1 ? stack_.step_host : Seconds{};
    if (launch_ == Launch::eager) return stack_.benchmark.synchronise;
    return times_gemms() ? stack_.benchmark.gemm_gap : stack_.benchmark.replay;
  }

  Seconds host_time(const Kernel& kernel) const {
    if (launch_ != Launch::eager) return {};
    const bool gemm = kernel.mapping.tile_k > 0;
    return stack_.host + (gemm ? stack_.gemm_host : Seconds{});
  }

  Seconds time_kernels(Hertz clock, Detail detail) {
    std::vector<QueuedSegment> queue;
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      queue.push_back({{}, segment.repeats});
      for (const PlannedOp& op : segment.ops) {
        if (op.collective) {
          run->running = op.collective->latency + op.collective->transfer;
          queue.back().kernels.push_back({launch_ == Launch::eager ? stack_.host : Seconds{},
                                          run++->running + launch_cost(device_.profile, launch_)});
        }
        for (const PlannedKernel& planned : op.kernels) {
          run->cost = cost_block(planned.kernel, planned.traffic, device_, clock);
          run->running = run_kernel(planned, run->cost, detail);
          queue.back().kernels.push_back(
              {host_time(planned.kernel), run->running + launch_cost(device_.profile, launch_)});
          ++run;
        }
      }
    }
    const bool queued =
        benchmark_ && (launch_ == Launch::graph || (launch_ == Launch::eager && stack_.benchmark.queued));
    if (queued) queue.front().kernels.front().host += stack_.benchmark.call_host / per_call();
    // A layer alone stands for one among many.
    std::vector<Seconds> added = run_launch_queue(queue, benchmark_ ? queued : plan_.size() == 1);
    added.front() += call_overhead();
    for (std::size_t i = 0; i < runs_.size(); ++i) runs_[i].added = added[i];
    timed_at_ = clock;
    return std::reduce(added.begin(), added.end());
  }

  // The clock is always settled at `folded`, so that the levels of detail differ in nothing else.
  Hertz govern() {
    Figures work;
    auto run = runs_.begin();
    for (const PlannedSegment& segment : plan_) {
      for (const PlannedOp& op : segment.ops) {
        for (std::size_t i = 0; i < op.launches(); ++i) work.add(run++->work, segment.repeats);
      }
    }
    const double repeats = times_gemms() ? stack_.benchmark.gemm_repeats
                           : benchmark_  ? stack_.benchmark.repeats
                                         : std::numeric_limits<double>::infinity();
    return power_.governed_clock(switching_energy(work, device_.hardware), repeats,
                                 [&](Hertz clock) { return time_kernels(clock, Detail::folded); });
  }

  OpResult account(const PlannedOp& planned, std::span<const Run> runs, double repeats, Hertz clock) const {
    const Operator& op = *planned.op;
    const Hardware& hardware = device_.hardware;
    OpResult result{op.name, kind_of(op.shape), op.component, repeats};
    Figures& figures = result.figures;
    for (const Run& run : runs) {
      const Seconds busy = run.running + device_.profile.launch_ramp;
      Figures one = run.work;
      if (run.planned != nullptr) add_waits(one, *run.planned, run.cost, run.running);
      figures.add(one, repeats);
      figures.time += run.added;
      figures.busy += busy * repeats;
      figures.waits[Wait::launch] += std::max(run.added - run.running * repeats, Seconds{});
      if (run.planned == nullptr) continue;
      const Kernel& kernel = run.planned->kernel;
      if (result.mapping == Mapping{}) result.mapping = kernel.mapping;
      const double lanes = product(run.planned->lanes.cores, run.planned->lanes.per_core);
      result.kernels.push_back({kernel.name, kernel.family, kernel.mapping, kernel.footprint,
                                occupancy(hardware, kernel.footprint), kernel.grid.blocks(),
                                kernel.grid.blocks() / lanes, busy});
    }
    if (planned.collective) result.algorithm = planned.collective->algorithm;
    figures.flops = useful_flops(op.shape) * repeats;
    figures.compulsory = compulsory_bytes(op) * repeats;
    settle_energy(figures, hardware, power_, clock);
    return result;
  }

  const Device& device_;
  const Stack& stack_;
  const Conditions& conditions_;
  Launch launch_;
  bool benchmark_;
  PowerModel power_;
  Plan plan_;
  std::vector<Run> runs_;
  Hertz timed_at_;
};

}  // namespace

Result simulate(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                Choices* choices) {
  Choices own;
  Choices& kept = choices != nullptr ? *choices : own;
  if (!conditions.clock) return Simulation(graph, device, stack, conditions, kept).run();
  Device pinned = device;
  pinned.hardware.clock = conditions.clock;
  return Simulation(graph, pinned, stack, conditions, kept).run();
}

}  // namespace tilesim
