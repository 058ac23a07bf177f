#include "frontend/timeline/replay.hpp"

#include "hw_models/kernel/lowering.hpp"

namespace tilesim {
namespace {

CoreUnit core_unit_of(std::string_view task) {
  if (task == "mma" || task == "handoff") return CoreUnit::matrix;
  return task == "vector" || task == "epilogue" ? CoreUnit::vector : CoreUnit::port;
}

}  // namespace

KernelReplay replay_kernel(const InspectedLaunch& launch, Detail detail) {
  LoweredKernel lowered = lower_kernel(launch.kernel.value(), launch.cost, detail);
  KernelReplay replay{std::move(lowered.graph)};
  replay.history = sim::run_for_history(replay.graph, lowered.memory.get());
  replay.places.reserve(replay.graph.tasks().size());
  std::map<std::uint32_t, std::uint32_t> slots;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string_view>, std::uint32_t> seen;
  for (const sim::Task& task : replay.graph.tasks()) {
    // Above `steps`, a slot is a chain of tasks.
    const sim::TaskId cause = replay.history.tasks[replay.places.size()].cause;
    const std::uint32_t slot = detail == Detail::steps ? static_cast<std::uint32_t>(core_unit_of(task.name))
                               : cause == sim::kNone   ? slots[task.track]++
                                                       : replay.places[cause].slot;
    replay.places.push_back({task.track, slot, seen[{task.track, slot, task.name}]++});
  }
  return replay;
}

StepReplay replay_step(const InspectedStep& step, bool alone) {
  StepReplay replay;
  std::vector<MicroBatchTimes> times;
  for (const InspectedStep::MicroBatches& equal : step.micro_batches) {
    MicroBatchTimes one{.handover = equal.handover ? equal.handover->time : Seconds{}};
    for (const StageLayers& stage : step.stages) one.stages.push_back(equal.graphs[stage.kind]->time);
    times.insert(times.end(), static_cast<std::size_t>(equal.count), one);
    replay.micro_batches.resize(times.size(), &equal);
  }
  // The fourth step has others before and after it, and its period is the one that is reported.
  const bool steady = step.mode == PipelineMode::decoding && !alone;
  replay.stages = lower_stages(times, steady ? 5 : 1, steady);
  replay.history = sim::run_for_history(replay.stages.machine.graph());
  replay.end = replay.history.tasks[replay.stages.lasts[steady ? 3 : 0]].end;
  if (steady) replay.start = replay.end - sim::to_ticks(pipeline_period(times, true));
  return replay;
}

std::vector<NumberedLaunch> number_launches(const InspectedGraph& graph) {
  std::vector<NumberedLaunch> launches;
  for (std::size_t segment = 0; segment < graph.segments.size(); ++segment) {
    for (std::size_t i = 0; i < graph.segments[segment].size(); ++i) {
      const InspectedLaunch& launch = graph.segments[segment][i];
      launches.push_back({segment, &graph.graph.segments[segment].ops[launch.op], &launch,
                          &graph.queue.segments[segment].kernels[i]});
    }
  }
  return launches;
}

std::string_view segment_name(const Segment& segment) {
  const auto has = [&](Component part) {
    return std::ranges::count(segment.ops, part, &Operator::component) > 0;
  };
  if (has(Component::attention) || has(Component::ffn)) return "layer";
  return has(Component::embedding) ? "embedding" : "head";
}

}  // namespace tilesim
