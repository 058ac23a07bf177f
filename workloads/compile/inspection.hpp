// What a simulation was made of, kept so that it can be drawn afterwards without being changed.
#pragma once

#include <optional>

#include "hw_models/kernel/planned_kernel.hpp"
#include "hw_models/machine/launch_queue.hpp"
#include "workloads/compile/result.hpp"

namespace tilesim {

struct InspectedLaunch {
  std::size_t op = 0;                   // in its segment
  std::optional<PlannedKernel> kernel;  // none for a collective
  std::string_view algorithm;           // of a collective
  BlockCost cost;
  Seconds running;  // as `run_kernel` gives it
  Metrics metrics;  // of a mean launch
};

// The three have the same segments, and the last two the same launches.
struct InspectedGraph {
  OpGraph graph;
  LaunchQueue queue;
  std::vector<std::vector<InspectedLaunch>> segments;
  Hertz clock;
  Seconds time;
};

}  // namespace tilesim
