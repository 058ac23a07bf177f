#include "frontend/timeline/size.hpp"

#include "frontend/timeline/replay.hpp"
#include "workloads/compile/task_limits.hpp"

namespace tilesim {
namespace {

// About 250 MB of JSON, which leaves a browser's tab room to parse it.
constexpr double kMostEvents = 2e6;
// Its slices on the host and the device, and a sample of each counter where it starts and ends.
constexpr double kEventsPerLaunch = 12;

double count_launches(const InspectedGraph& graph) {
  double launches = 0;
  for (const QueuedSegment& segment : graph.queue.segments)
    launches += product(segment.kernels.size(), segment.repeats, graph.queue.copies);
  return launches;
}

struct EventCounts {
  double micro_batches = 0;
  double first_launches = 0;  // in one micro-batch of each size
  double all_launches = 0;

  explicit EventCounts(const Outcome& outcome) {
    for (const InspectedStep& step : outcome.inspected) {
      for (const InspectedStep::MicroBatches& equal : step.micro_batches) {
        for (const StageLayers& stage : step.stages) {
          const double events = kEventsPerLaunch * count_launches(*equal.graphs[stage.kind]);
          micro_batches += kEventsPerLaunch * as_double(equal.count);
          first_launches += events;
          all_launches += events * as_double(equal.count);
        }
      }
    }
  }

  bool draws_all() const { return all_launches <= std::max(first_launches, kMostEvents / 2); }
  double total() const { return micro_batches + (draws_all() ? all_launches : first_launches); }
};

double count_core_events(const Outcome& outcome, Detail detail) {
  double events = 0;
  for (std::size_t step = 0; step < std::min(kDetailedSteps, outcome.inspected.size()); ++step) {
    for (const auto& graph : outcome.inspected[step].micro_batches.front().graphs) {
      for (const NumberedLaunch& numbered : number_launches(*graph)) {
        const std::optional<PlannedKernel>& planned = numbered.launch->kernel;
        if (!planned) continue;
        events += count_tasks(*planned, numbered.launch->cost, detail);
        if (detail == Detail::steps) events += planned->kernel.grid.iterations();  // loads in flight
      }
    }
  }
  return events;
}

}  // namespace

bool draws_every_micro_batch(const Outcome& outcome) { return EventCounts(outcome).draws_all(); }

void check_timeline_size(const Outcome& outcome, Detail detail) {
  const EventCounts counts(outcome);
  const auto events = [&](Detail level) { return counts.total() + count_core_events(outcome, level); };
  if (events(detail) <= kMostEvents) return;
  const char* remedy = events(Detail::blocks) <= kMostEvents   ? "--detail blocks would do"
                       : events(Detail::folded) <= kMostEvents ? "--detail folded would do"
                       : counts.micro_batches > counts.first_launches
                           ? "fewer --micro-batches would shrink it"
                           : "--layer would shrink it";
  throw InputError("about {:.2g} events are too many to open, and the limit is {:.0e}; {}", events(detail),
                   kMostEvents, remedy);
}

}  // namespace tilesim
