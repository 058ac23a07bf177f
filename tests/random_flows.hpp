// Seeded random flows over shared resources, for checking the engine's fair sharing.
#pragma once

#include <random>
#include <vector>

#include "sim/engine.hpp"

namespace tilesim::sim {

// Keeps what it sees of each task.
struct Recorder : Observer {
  explicit Recorder(const TaskGraph& graph)
      : starts(graph.tasks().size(), -1), ends(starts), limits(starts.size(), kNone) {}

  void started(TaskId task, Ticks now) override { starts[task] = now; }
  void finished(TaskId task, Ticks now, ResourceId limit) override {
    ends[task] = now;
    limits[task] = limit;
    order.push_back(task);
  }

  std::vector<Ticks> starts;
  std::vector<Ticks> ends;
  std::vector<ResourceId> limits;
  std::vector<TaskId> order;
};

inline Recorder recorded(const TaskGraph& graph) {
  Recorder recorder(graph);
  Observer* const observers[] = {&recorder};
  run(graph, observers);
  return recorder;
}

// Independent tasks that start at random times, on fewer routes than there are tasks. Unless `weighted`, a
// unit of work takes one of each resource on its route, as a byte does of each link.
inline TaskGraph random_flows(unsigned seed, bool weighted) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned limit) { return static_cast<std::uint32_t>(random() % limit); };
  TaskGraph graph;
  const std::uint32_t resources = 1 + below(8);
  for (std::uint32_t i = 0; i < resources; ++i) graph.network().add_resource(1e3 * (1 + below(100)));
  const std::uint32_t routes = 1 + below(12);
  for (std::uint32_t i = 0; i < routes; ++i) {
    std::vector<Usage> usages;
    const ResourceId certain = below(resources);
    for (ResourceId resource = 0; resource < resources; ++resource) {
      if (resource == certain || below(3) == 0)
        usages.push_back({resource, weighted ? 0.25 * (1 + below(12)) : 1});
    }
    graph.network().add_route(usages, below(3) == 0 ? 500.0 * (1 + below(40)) : kUncapped);
  }
  for (std::uint32_t tasks = 2 + below(40); tasks > 0; --tasks) {
    graph.add_task(
        {.latency = to_ticks({0.5 * below(8)}), .route = below(routes), .work = 1e3 * (1 + below(50))});
  }
  return graph;
}

}  // namespace tilesim::sim
