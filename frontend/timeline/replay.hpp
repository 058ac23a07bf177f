// Runs parts of an inspected simulation again, under observation. Nothing here feeds back into a result.
#pragma once

#include "hw_models/machine/stage_schedule.hpp"
#include "sim/history.hpp"
#include "workloads/compile/inspection.hpp"
#include "workloads/run/simulate_step.hpp"

namespace tilesim {

// The units of a core at `steps`.
enum class CoreUnit : std::uint32_t { port, matrix, vector };
constexpr auto names_of(CoreUnit /*unused*/) { return names("port", "matrix", "vector"); }

struct KernelReplay {
  struct Place {
    std::uint32_t core = 0;     // a group of cores at `folded`
    std::uint32_t slot = 0;     // or a CoreUnit at `steps`
    std::uint32_t ordinal = 0;  // among the slot's tasks of its name; a step's tasks share theirs
  };
  sim::TaskGraph graph;
  sim::History history;
  std::vector<Place> places;
};

KernelReplay replay_kernel(const InspectedLaunch& launch, Detail detail);

struct StepReplay {
  StageGraph stages;
  sim::History history;
  std::vector<const InspectedStep::MicroBatches*> micro_batches;  // one for each
  // The stretch that counts as the step: all of the run, or one period of a full pipeline.
  sim::Ticks start = 0;
  sim::Ticks end = 0;
};

// With `alone`, the pipeline starts and ends empty whatever the step's rhythm.
StepReplay replay_step(const InspectedStep& step, bool alone = false);

// A graph's launches, numbered through all its segments.
struct NumberedLaunch {
  std::size_t segment;
  const Operator* op;
  const InspectedLaunch* launch;
  const QueuedKernel* queued;
};
std::vector<NumberedLaunch> number_launches(const InspectedGraph& graph);

// Of a model: "embedding", "layer" or "head".
std::string_view segment_name(const Segment& segment);

}  // namespace tilesim
