#include "sim/task_graph.hpp"

#include <stdexcept>

namespace tilesim::sim {
namespace {

template <class List>
std::uint32_t append(List& all, const typename List::value_type& item) {
  all.push_back(item);
  return static_cast<std::uint32_t>(all.size() - 1);
}

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

}  // namespace

ResourceId Network::add_resource(double capacity, std::size_t count) {
  require(capacity > 0, "a resource needs a positive capacity");
  capacities_.resize(capacities_.size() + count, capacity);
  return static_cast<ResourceId>(capacities_.size() - count);
}

RouteId Network::add_route(std::span<const Usage> usages, double cap) {
  require(cap > 0, "a route needs a positive cap");
  Route route{static_cast<std::uint32_t>(usages_.size()), 0, cap};
  for (const Usage& usage : usages) {
    if (usage.amount == 0) continue;
    require(usage.resource < resources() && usage.amount > 0,
            "a route uses a known resource, and gives nothing back");
    usages_.push_back(usage);
    ++route.count;
  }
  return append(routes_, route);
}

void TaskGraph::reserve(std::size_t tasks, std::size_t dependencies) {
  tasks_.reserve(tasks);
  links_.reserve(tasks);
  edges_.reserve(dependencies);
}

SlotId TaskGraph::add_slot(std::uint32_t places) { return append(slots_, places); }

TaskId TaskGraph::add_task(const Task& task, std::initializer_list<TaskId> after) {
  require(task.work >= 0 && task.latency >= 0, "a task's work and latency cannot be negative");
  require(task.route == kNone || task.route < network_.routes(), "a task names an unknown route");
  require(task.slot == kNone || task.slot < slots_.size(), "a task names an unknown slot");
  const TaskId id = append(tasks_, task);
  links_.push_back({});
  for (const TaskId before : after) {
    if (before != kNone) add_dependency(before, id);
  }
  return id;
}

void TaskGraph::add_dependency(TaskId before, TaskId after) {
  require(before < tasks_.size() && after < tasks_.size(), "a dependency names an unknown task");
  const std::uint32_t edge = append(edges_, {after, kNone});
  Links& links = links_[before];
  (links.first == kNone ? links.first : edges_[links.last].next) = edge;
  links.last = edge;
  ++links_[after].predecessors;
}

}  // namespace tilesim::sim
