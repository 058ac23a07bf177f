#include "workloads/simulation/launch_queue.hpp"

#include "sim/engine.hpp"

namespace tilesim {
namespace {

struct EndTimes : sim::Observer {
  std::vector<sim::Ticks> ends;
  void finished(sim::TaskId task, sim::Ticks now, sim::ResourceId /*limit*/) override { ends[task] = now; }
};

}  // namespace

std::vector<Seconds> run_launch_queue(std::span<const QueuedSegment> segments, bool steady_only) {
  struct Launched {
    sim::TaskId task;
    std::size_t kernel;
    double weight;
  };
  sim::TaskGraph graph;
  std::vector<Launched> launched;
  sim::TaskId host = sim::kNone;
  sim::TaskId device = sim::kNone;
  std::size_t kernels = 0;
  for (const QueuedSegment& segment : segments) {
    const bool hosted =
        std::ranges::any_of(segment.kernels, [](const QueuedKernel& kernel) { return bool(kernel.host); });
    const double first = !hosted ? segment.repeats : steady_only ? 0 : std::min(1.0, segment.repeats);
    for (int pass = 0; pass < (first < segment.repeats ? 2 : 1); ++pass) {
      for (std::size_t i = 0; i < segment.kernels.size(); ++i) {
        if (hosted) host = graph.add_task({.name = "launch", .work = segment.kernels[i].host.value}, {host});
        device = graph.add_task({.name = "kernel", .track = 1, .work = segment.kernels[i].device.value},
                                {host, device});
        launched.push_back({device, kernels + i, pass == 0 ? first : segment.repeats - first});
      }
    }
    kernels += segment.kernels.size();
  }

  EndTimes times;
  times.ends.resize(graph.tasks().size());
  sim::run(graph, std::array<sim::Observer*, 1>{&times});
  std::vector<Seconds> added(kernels);
  sim::Ticks previous = 0;
  for (const Launched& launch : launched) {
    const sim::Ticks end = times.ends[launch.task];
    added[launch.kernel] += sim::to_seconds(end - previous) * launch.weight;
    previous = end;
  }
  return added;
}

}  // namespace tilesim
