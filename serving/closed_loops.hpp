// One deployment under any number of clients.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim::serving {

class Deployment;

// It has the lengths of the run's own requests, and keeps its steps from one loop to the next.
class ClosedLoops {
 public:
  // The run may differ from the one that its service was opened for in its layout and its pools.
  ClosedLoops(Run run, const Setup& setup);
  ~ClosedLoops();

  Outcome operator()(Count concurrency, Count replicas, Count prefill_replicas);

 private:
  Run run_;
  std::unique_ptr<Deployment> deployment_;
};

struct CurvePoint {
  Count concurrency = 0;
  double tokens_per_s_per_device = 0;
  Seconds ttft;
  Seconds tpot;
};

// Throughput against interactivity, from one client to as many as gain any.
std::vector<CurvePoint> throughput_curve(const Run& run, const Setup& setup, Progress progress = {});

}  // namespace tilesim::serving
