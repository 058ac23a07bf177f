// --graph: a step's operators, and the tasks of its pipeline and kernels, folded for reading.
#include <set>

#include "frontend/timeline/replay.hpp"
#include "frontend/trace/operator_graph.hpp"
#include "frontend/trace/trace.hpp"
#include "frontend/words/words.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

// Of a long row of like tasks, this many are drawn one by one.
constexpr std::size_t kShown = 4;
constexpr std::size_t kKernelsInColumn = 4;

std::string time_text(sim::Ticks time) { return time == 0 ? "0" : rounded_text(sim::to_seconds(time)); }

// Tasks with one name become one node.
std::vector<Dot::Node> draw_tasks(Dot& dot, const sim::TaskGraph& graph, const sim::History& history,
                                  const std::function<std::string(sim::TaskId)>& name_task) {
  std::map<std::string, std::uint32_t> numbers;
  std::vector<std::uint32_t> group_of;
  for (sim::TaskId task = 0; task < history.tasks.size(); ++task)
    group_of.push_back(numbers.try_emplace(name_task(task), numbers.size()).first->second);
  const sim::Outline outline = sim::outline_of(graph, history, group_of);
  std::vector<Dot::Node> nodes;
  for (const sim::Outline::Group& group : outline.groups) {
    Dot::Lines lines{name_task(group.first),
                     fmt::format("{} to {}", time_text(group.ready), time_text(group.end))};
    if (group.tasks > 1) lines.front() += fmt::format(" ({} tasks)", group.tasks);
    if (group.tasks > 1 && group.critical) lines.push_back(time_text(group.critical_time) + " on the path");
    nodes.push_back(dot.node(lines, {.critical = group.critical, .several = group.tasks > 1}));
  }
  for (const sim::Outline::Edge& edge : outline.edges) {
    // Merging a loop's tasks makes cycles.
    const bool backward =
        edge.to < edge.from && outline.groups[edge.to].tasks > 1 && outline.groups[edge.from].tasks > 1;
    dot.edge(nodes[edge.from], nodes[edge.to], {},
             {.critical = edge.critical,
              .stroke = edge.queued ? Dot::Stroke::dotted : Dot::Stroke::solid,
              .backward = backward});
  }
  return nodes;
}

// The core that ends last is drawn, and the others are counted.
std::vector<Dot::Node> draw_kernel(Dot& dot, const NumberedLaunch& numbered, const Kernel& kernel,
                                   Detail detail) {
  const KernelReplay replay = replay_kernel(*numbered.launch, detail);
  const KernelReplay::Place last = replay.places[replay.history.critical_path.back()];
  dot.open_cluster({fmt::format("{}: {}", numbered.op->name, kernel.name),
                    fmt::format("{:.0f} block{}, {}", kernel.grid.blocks(),
                                kernel.grid.blocks() > 1 ? "s" : "", rounded_text(numbered.launch->running)),
                    fmt::format("{} {}", detail == Detail::folded ? "core group" : "core", last.core)});
  std::vector<Dot::Node> nodes =
      draw_tasks(dot, replay.graph, replay.history, [&](sim::TaskId id) -> std::string {
        const KernelReplay::Place& place = replay.places[id];
        std::string name = replay.graph.tasks()[id].name;
        if (name == "start") return name;
        if (place.core != last.core) return "other cores";
        if (detail != Detail::steps && place.slot != last.slot) return "other slots";
        const bool in_loop = name == "loop" || name == "load" || name == "mma" || name == "vector";
        if (!in_loop) return name;
        return place.ordinal < kShown ? fmt::format("{} {}", name, place.ordinal) : "later " + name + "s";
      });
  dot.close_cluster();
  return nodes;
}

void draw_pipeline(Dot& dot, const InspectedStep& step, std::string_view phase) {
  const StepReplay replay = replay_step(step, true);
  const auto part = [](std::string_view one, std::string_view many, std::size_t index, std::size_t count) {
    if (count <= kShown || index < kShown - 2 || index + 1 == count) return fmt::format("{} {}", one, index);
    return fmt::format("{} {}-{}", many, kShown - 2, count - 2);
  };
  dot.open_cluster({fmt::format("{}: pipeline from empty to empty, {}", phase, time_text(replay.end))});
  draw_tasks(dot, replay.stages.machine.graph(), replay.history, [&](sim::TaskId id) {
    const StageTask& task = replay.stages.tasks[id];
    return fmt::format("{}{}, {}", task.send ? "send from " : "",
                       part("stage", "stages", task.stage, step.stages.size()),
                       part("batch", "batches", task.micro_batch, replay.micro_batches.size()));
  });
  dot.close_cluster();
}

std::string stages_text(const InspectedStep& step, std::size_t kind) {
  std::vector<std::string> stages;
  for (std::size_t stage = 0; stage < step.stages.size(); ++stage) {
    if (step.stages[stage].kind == kind) stages.push_back(std::to_string(stage));
  }
  return fmt::format(" of stage{} {}", stages.size() > 1 ? "s" : "", join(stages, ", "));
}

void draw_step(Dot& dot, const InspectedStep& step, const Answer& answer) {
  const std::string phase = answer.run.model || answer.trains() ? step.title() : answer.run.op;
  const auto& graphs = step.micro_batches.front().graphs;
  for (std::size_t kind = 0; kind < graphs.size(); ++kind) {
    dot.open_cluster(
        {fmt::format("{}: operators{}, {}", phase, step.stages.size() > 1 ? stages_text(step, kind) : "",
                     rounded_text(graphs[kind]->time))});
    draw_operators(dot, *graphs[kind], answer);
    dot.close_cluster();
  }
  if (step.stages.size() > 1) draw_pipeline(dot, step, phase);

  // Kinds of layer have most of their kernels in common.
  std::set<std::tuple<std::string_view, std::string_view, double, double>> drawn;
  std::vector<Dot::Node> above;
  for (const NumberedLaunch& numbered : number_launches(*graphs[step.busiest_kind])) {
    if (!numbered.launch->kernel) continue;
    const Kernel& kernel = numbered.launch->kernel->kernel;
    if (!drawn.emplace(numbered.op->name, kernel.name, kernel.grid.blocks(), kernel.grid.iterations()).second)
      continue;
    std::vector<Dot::Node> nodes = draw_kernel(dot, numbered, kernel, answer.run.conditions.detail);
    for (const Dot::Node upper : above) dot.keep_above(upper, nodes.front());
    above = drawn.size() % kKernelsInColumn == 0 ? std::vector<Dot::Node>{} : std::move(nodes);
  }
}

}  // namespace

std::string dot_graph(const Answer& answer) {
  Dot dot({title_of(answer), verdict_of(answer), "The critical path is heavy and orange."});
  // A generation's later decode steps have the first one's graph.
  const std::span steps(answer.outcome.inspected);
  for (const InspectedStep& step : steps.first(std::min<std::size_t>(2, steps.size())))
    draw_step(dot, step, answer);
  return dot.finish();
}

}  // namespace tilesim
