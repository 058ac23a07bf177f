#include "sim/task_graph.hpp"

#include <stdexcept>

namespace tilesim::sim {
namespace {

template <class T>
std::uint32_t append(std::vector<T>& all, const T& item) {
  // Most graphs are tiny, and growing from one element would cost more than running them.
  constexpr std::size_t kFirstCapacity = 32;
  if (all.capacity() == 0) all.reserve(kFirstCapacity);
  all.push_back(item);
  return static_cast<std::uint32_t>(all.size() - 1);
}

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

}  // namespace

ResourceId Network::add_resource(double capacity) {
  require(capacity > 0, "a resource needs a positive capacity");
  return append(capacities_, capacity);
}

RouteId Network::add_route(std::span<const Usage> usages, double cap) {
  require(cap > 0, "a route needs a positive cap");
  Route route{static_cast<std::uint32_t>(usages_.size()), 0, cap};
  for (const Usage& usage : usages) {
    require(usage.resource < resources() && usage.amount >= 0,
            "a route uses a known resource, and gives nothing back");
    if (usage.amount == 0) continue;
    append(usages_, usage);
    ++route.count;
  }
  return append(routes_, route);
}

SlotId TaskGraph::add_slot(std::uint32_t places) { return append(slots_, places); }

TaskId TaskGraph::add_task(const Task& task, std::initializer_list<TaskId> after) {
  require(task.work >= 0 && task.latency >= 0, "a task's work and latency cannot be negative");
  require(task.route == kNone || task.route < network_.routes(), "a task names an unknown route");
  require(task.slot == kNone || task.slot < slots_.size(), "a task names an unknown slot");
  const TaskId id = append(tasks_, task);
  for (const TaskId before : after) {
    if (before != kNone) add_dependency(before, id);
  }
  return id;
}

void TaskGraph::add_dependency(TaskId before, TaskId after) {
  require(before < tasks_.size() && after < tasks_.size(), "a dependency names an unknown task");
  append(edges_, {before, after});
}

TaskGraph::Dependencies TaskGraph::dependencies() const {
  return {boost::edges_are_unsorted_multi_pass, edges_.begin(), edges_.end(),
          static_cast<TaskId>(tasks_.size())};
}

}  // namespace tilesim::sim
