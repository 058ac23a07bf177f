// What the engine runs: tasks, what they drain through, and the order among them.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "sim/time.hpp"
#include "support/small_vector.hpp"

namespace tilesim::sim {

using TaskId = std::uint32_t;
using ResourceId = std::uint32_t;
using RouteId = std::uint32_t;
using SlotId = std::uint32_t;

inline constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();
inline constexpr double kUncapped = std::numeric_limits<double>::infinity();

// Most graphs have no more tasks than this, and allocating for them would cost more than running them.
inline constexpr std::size_t kSmallGraph = 32;

// One unit of a task's work takes `amount` of the resource.
struct Usage {
  ResourceId resource;
  double amount;
};

// A task becomes ready, waits out its latency, queues for its slot, then drains its work along its route.
// Latency comes first because requests overlap in flight, and only their data arrives one after another.
struct Task {
  const char* name = "";
  std::uint32_t track = 0;  // where a timeline draws it
  Ticks latency = 0;
  SlotId slot = kNone;
  RouteId route = kNone;  // with no route, `work` is a duration in seconds
  double work = 0;
};

// Resources and the routes through them. Tasks on one route always drain at one rate, so they are solved as
// one.
class Network {
 public:
  // `capacity` is in amounts a second, shared max-min fairly.
  // Returns the first of `count` alike.
  ResourceId add_resource(double capacity, std::size_t count = 1);
  // A route names a resource at most once. `cap` bounds each task's work a second: it stands for what the
  // task can keep in flight.
  RouteId add_route(std::span<const Usage> usages, double cap = kUncapped);

  std::size_t resources() const { return capacities_.size(); }
  std::size_t routes() const { return routes_.size(); }
  double capacity(ResourceId resource) const { return capacities_[resource]; }
  double cap(RouteId route) const { return routes_[route].cap; }
  std::span<const Usage> usages(RouteId route) const {
    return {usages_.data() + routes_[route].first, routes_[route].count};
  }

 private:
  struct Route {
    std::uint32_t first;
    std::uint32_t count;
    double cap;
  };

  SmallVector<double, kSmallGraph> capacities_;
  SmallVector<Route, kSmallGraph> routes_;
  SmallVector<Usage, 4 * kSmallGraph> usages_;
};

class TaskGraph {
 public:
  Network& network() { return network_; }
  const Network& network() const { return network_; }

  void reserve(std::size_t tasks, std::size_t dependencies);
  // A slot serves `places` tasks at a time, first come, first served.
  SlotId add_slot(std::uint32_t places = 1);
  // Entries of `after` that are kNone are passed over, which spares callers the first step of every chain.
  TaskId add_task(const Task& task, std::initializer_list<TaskId> after = {});
  void add_dependency(TaskId before, TaskId after);

  std::span<const Task> tasks() const { return {tasks_.data(), tasks_.size()}; }
  std::span<const std::uint32_t> slots() const { return {slots_.data(), slots_.size()}; }
  std::uint32_t predecessors(TaskId task) const { return links_[task].predecessors; }
  // Those that wait for it, in the order in which they were added.
  template <class Action>
  void for_successors(TaskId task, const Action& action) const {
    for (std::uint32_t edge = links_[task].first; edge != kNone; edge = edges_[edge].next)
      action(edges_[edge].after);
  }

 private:
  // A task's edges are chained as they come. Most graphs run once, and sorting theirs cost a fifth of that.
  struct Links {
    std::uint32_t first = kNone;
    std::uint32_t last = kNone;
    std::uint32_t predecessors = 0;
  };
  struct Edge {
    TaskId after;
    std::uint32_t next;
  };

  Network network_;
  SmallVector<std::uint32_t, 1> slots_;
  SmallVector<Task, kSmallGraph> tasks_;
  SmallVector<Links, kSmallGraph> links_;
  SmallVector<Edge, kSmallGraph> edges_;
};

}  // namespace tilesim::sim
