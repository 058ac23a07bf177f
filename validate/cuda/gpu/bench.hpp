// Runs jobs and microbenchmarks on the GPU. Each result is checked before anything is timed.
#pragma once

#include "gpu/libraries.hpp"
#include "gpu/timer.hpp"
#include "host/hardware_file.hpp"
#include "host/plan.hpp"

namespace tilesim::probe {

class Bench {
 public:
  Bench(const Device& device, Meter meter);

  // Compares every element of the output, so it suits small shapes only.
  void check(const Job& job);
  Measurement measure(const Job& job);
  // Launches the job with the profiler on, inside the NVTX range "row N": once, or if `steady` a few times
  // out of the many that timing makes, inside a further range "steady CALLS".
  void profile(const Job& job, bool steady);
  Findings microbenchmarks();
  // The SM clock that the device reaches when no limit of power holds it back.
  double light_load_mhz();

 private:
  Rotation checked_rotation(const Job& job, bool rotates, Coverage coverage, int64_t passes);
  Measurement measure(const Step& step, bool warm);
  double pcie_bytes_per_us();

  Device device_;
  Timer timer_;
  Backend libraries_;
  CollectiveRunner collectives_;
};

}  // namespace tilesim::probe
