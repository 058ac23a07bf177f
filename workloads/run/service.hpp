// The seam between a run and the simulator of servers, which is built on runs.
#pragma once

#include "workloads/run/simulate_step.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

struct Run;

// One run's requests, and the deployment that they are sent to.
class Service {
 public:
  virtual ~Service() = default;
  // The setup may differ from call to call in its fitted parameters.
  virtual Outcome serve(const Run& run, const Setup& setup, Progress progress) const = 0;
};

}  // namespace tilesim
