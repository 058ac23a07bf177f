#include "sim/history.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace tilesim::sim {
namespace {

class HistoryRecorder : public Observer {
 public:
  explicit HistoryRecorder(const TaskGraph& graph)
      : graph_(graph),
        history_{std::vector<TaskHistory>(graph.tasks().size())},
        queued_(graph.tasks().size(), kEndOfTime) {}

  void queued(TaskId task, Ticks now) override { queued_[task] = now; }

  void started(TaskId task, Ticks now) override {
    TaskHistory& own = history_.tasks[task];
    own.start = now;
    // A slot passes straight from the task that leaves it to the next in its queue.
    if (now > queued_[task]) own.cause = latest_;
  }

  void finished(TaskId task, Ticks now, ResourceId /*limit*/) override {
    history_.tasks[task].end = now;
    latest_ = task;
    graph_.for_successors(task, [&](TaskId next) { history_.tasks[next] = {.ready = now, .cause = task}; });
  }

  History finish() {
    for (TaskId task = latest_; task != kNone; task = history_.tasks[task].cause)
      history_.critical_path.push_back(task);
    std::ranges::reverse(history_.critical_path);
    return std::move(history_);
  }

 private:
  const TaskGraph& graph_;
  History history_;
  std::vector<Ticks> queued_;
  TaskId latest_ = kNone;
};

}  // namespace

History run_for_history(const TaskGraph& graph, Responder* responder) {
  HistoryRecorder recorder(graph);
  run(graph, std::array<Observer*, 1>{&recorder}, responder);
  return recorder.finish();
}

Outline outline_of(const TaskGraph& graph, const History& history, std::span<const std::uint32_t> group_of) {
  Outline outline;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Outline::Edge> edges;
  const auto edge = [&](TaskId before, TaskId after, bool queued) -> Outline::Edge& {
    const std::uint32_t from = group_of[before];
    const std::uint32_t to = group_of[after];
    return edges.try_emplace({from, to}, Outline::Edge{from, to, false, queued}).first->second;
  };

  for (TaskId task = 0; task < group_of.size(); ++task) {
    if (group_of[task] >= outline.groups.size()) outline.groups.resize(group_of[task] + 1);
    Outline::Group& group = outline.groups[group_of[task]];
    if (group.tasks++ == 0) group.first = task;
    group.ready = std::min(group.ready, history.tasks[task].ready);
    group.end = std::max(group.end, history.tasks[task].end);
    graph.for_successors(task, [&](TaskId next) {
      if (group_of[task] != group_of[next]) edge(task, next, false);
    });
  }

  Ticks reached = 0;
  for (const TaskId task : history.critical_path) {
    const TaskHistory& own = history.tasks[task];
    Outline::Group& group = outline.groups[group_of[task]];
    group.critical = true;
    group.critical_time += own.end - reached;
    reached = own.end;
    if (own.cause != kNone && group_of[own.cause] != group_of[task])
      edge(own.cause, task, true).critical = true;
  }
  for (const auto& entry : edges) outline.edges.push_back(entry.second);
  return outline;
}

}  // namespace tilesim::sim
