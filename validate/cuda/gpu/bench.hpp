// Runs jobs and microbenchmarks on the GPU. Each result is checked before anything is timed.
#pragma once

#include "gpu/libraries.hpp"
#include "gpu/timer.hpp"
#include "host/hardware_file.hpp"
#include "host/plan.hpp"

namespace tilesim::probe {

class Bench {
 public:
  Bench(const Device& device, double max_seconds_per_row);

  // Compares every element of the output, so it suits small shapes only.
  void check(const Job& job);
  Measurement measure(const Job& job);
  // Launches the job once with the profiler on, inside the NVTX range "row N".
  void profile(const Job& job);
  Findings microbenchmarks();

 private:
  Workload checked_workload(const Job& job, Coverage coverage, int64_t steady_bytes);
  Measurement measure(const Step& step, bool warm);

  Device device_;
  StoppingRule rule_;
  Timer timer_;
  Backend libraries_;
  CollectiveRunner collectives_;
};

}  // namespace tilesim::probe
