// Writes the simulator's hardware file for a device that has no preset.
#pragma once

#include <vector>

#include "host/device.hpp"

namespace tilesim::probe {

struct ReadRate {
  int64_t working_set = 0;
  double bytes_per_us = 0, clock_mhz = 0;
};

// What the microbenchmarks found. Rates per clock use the clock measured with them; 0 is not measured.
struct Findings {
  double mma_flops_per_clk = 0, gemm_flops_per_clk = 0, smem_bytes_per_clk = 0;  // per core
  double smem_latency_clk = 0, l2_latency_clk = 0, hbm_latency_ns = 0;
  double graph_launch_us = 0, stream_launch_us = 0;
  std::vector<ReadRate> reads;  // by rising working set
};

std::string hardware_file(const Device& device, const Findings& findings);

}  // namespace tilesim::probe
