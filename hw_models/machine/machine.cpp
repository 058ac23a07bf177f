#include "hw_models/machine/machine.hpp"

namespace tilesim {

sim::TaskId Machine::submit(StreamId stream, const Work& work, std::initializer_list<sim::TaskId> after) {
  auto& [device, last] = streams_[stream];
  SmallVector<sim::Usage, Load{}.size()> usages;
  for (std::size_t resource = 0; resource < work.load.size(); ++resource) {
    if (work.load[resource] > 0)
      usages.push_back(
          {static_cast<sim::ResourceId>(device * work.load.size() + resource), work.load[resource]});
  }
  // With others beside it or not, work goes no faster than it does alone.
  const sim::RouteId route =
      usages.empty() ? sim::kNone : graph_.network().add_route({usages.data(), usages.size()}, 1);
  const sim::TaskId task = graph_.add_task(
      {work.name, stream, sim::to_ticks(work.latency), sim::kNone, route, work.time.value}, after);
  if (last != sim::kNone) graph_.add_dependency(last, task);
  return last = task;
}

}  // namespace tilesim
