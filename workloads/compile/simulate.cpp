#include "workloads/compile/simulate.hpp"

#include "hw_models/machine/accounts.hpp"
#include "workloads/compile/inspection.hpp"

namespace tilesim {

namespace {

OpResult account(const Plan& plan, std::size_t index, const TimedProgram& timed, const Device& device,
                 const Stack& stack) {
  const Hardware& hardware = device.hardware;
  const Operator& op = *plan.ops[index].op;
  const std::size_t first = index == 0 ? 0 : plan.ops[index - 1].end;
  OpResult result{.name = op.name,
                  .kind = op.type().name,
                  .component = op.component,
                  .count = timed.launches[first].count,
                  .provenance = op.type().provenance_of(op, stack)};
  for (std::size_t at = first; at < plan.ops[index].end; ++at) {
    const Launch& launch = plan.program.launches[at];
    const auto& [timing, count, metrics] = timed.launches[at];
    result.metrics.add(metrics);
    result.algorithm = launch.communication.algorithm;
    if (!launch.kernel) continue;
    const PlannedKernel& planned = launch.kernel->planned;
    const Kernel& kernel = planned.kernel;
    if (result.mapping == Mapping{}) result.mapping = kernel.mapping;
    result.kernels.push_back({kernel.name, at - first, kernel.family, kernel.dtype, kernel.mapping,
                              kernel.footprint, occupancy_of(kernel, hardware), kernel.grid.blocks(),
                              kernel.grid.blocks() / product(planned.slots.cores, planned.slots.per_core),
                              timing.running + launch_cost(device, LaunchMode::kernel),
                              as_double(timing.tasks), count, metrics});
    if (!plan.alternatives.empty()) result.kernels.back().alternatives = plan.alternatives[at];
  }
  result.metrics.flops = useful_flops(op) * result.count;
  result.metrics.compulsory = compulsory_bytes(op) * result.count;
  settle_energy(result.metrics, hardware, PowerModel(device), timed.clock);
  return result;
}

InspectedGraph inspect(const OpGraph& graph, const Plan& plan, const TimedProgram& timed, Seconds time) {
  InspectedGraph inspected{graph, timed.queue, {}, timed.clock, time};
  auto op = plan.ops.begin();
  for (std::size_t at = 0; const Segment& segment : graph.segments) {
    std::vector<InspectedLaunch>& launches = inspected.segments.emplace_back();
    for (std::size_t index = 0; index < segment.ops.size(); ++index, ++op) {
      for (; at < op->end; ++at) {
        const Launch& made = plan.program.launches[at];
        const auto& [timing, count, metrics] = timed.launches[at];
        InspectedLaunch& launch = launches.emplace_back(
            InspectedLaunch{index, {}, made.communication.algorithm, timing.cost, timing.running});
        launch.metrics.add(metrics, 1 / count);
        if (made.kernel) launch.kernel = made.kernel->planned;
      }
    }
  }
  return inspected;
}

Result run_graph(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                 Choices& choices, Progress progress) {
  const PowerModel power(device);
  const double planning = conditions.detail == Detail::folded ? 1 : 0;  // its share of the wall-clock time
  const Plan plan = make_plan(graph, device, stack, conditions, choices, progress.between(0, planning));
  const TimedProgram timed =
      run_program(plan.program, device, conditions.detail, progress.between(planning, 1));
  Result result{.clock = timed.clock};
  result.ops.reserve(plan.ops.size() + 1);
  for (std::size_t index = 0; index < plan.ops.size(); ++index)
    result.add(account(plan, index, timed, device, stack));
  if (const HostContext& around = plan.program.host_context; around.closing_is_apart && around.closing)
    result.add(idling("scheduler", Component::head, Wait::launch, around.closing, power.idle(timed.clock)));
  if (timed.straggling) {
    result.add(
        idling("stragglers", Component::bubble, Wait::stragglers, timed.straggling, power.idle(timed.clock)));
  }
  if (conditions.inspect)
    result.inspected = std::make_shared<InspectedGraph>(inspect(graph, plan, timed, result.total.time));
  return result;
}

}  // namespace

OpResult idling(const char* name, Component component, Wait reason, Seconds time, Watts power) {
  OpResult idle{name, "idle", component, 1, {.time = time, .energy = power * time}};
  idle.metrics.waits[reason] = time;
  return idle;
}

Result simulate(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                Choices* choices, Progress progress) {
  Choices own;
  Choices& kept = choices != nullptr ? *choices : own;
  if (!conditions.clock) return run_graph(graph, device, stack, conditions, kept, progress);
  Device pinned = device;
  pinned.hardware.clock = conditions.clock;
  // A locked clock stands in for the governor, which leaves the cost of a launch alone.
  Profile& profile = pinned.profile;
  for (Seconds* cost : {&profile.launch_ramp, &profile.graph_gap, &profile.stream_gap})
    *cost *= conditions.clock / device.hardware.clock;
  return run_graph(graph, pinned, stack, conditions, kept, progress);
}

}  // namespace tilesim
