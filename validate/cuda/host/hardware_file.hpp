// Writes the simulator's hardware file for a device that has no preset.
#pragma once

#include <vector>

#include "host/device.hpp"

namespace tilesim::probe {

struct ReadRate {
  int64_t working_set = 0;
  double bytes_per_us = 0, clock_mhz = 0;
};

// The matrix rate comes from an fp16 GEMM of this size, cubed.
inline constexpr int kDescribingGemm = 8192;

// What the microbenchmarks found. Rates per clock use the clock measured with them; 0 is not measured.
struct Findings {
  double clock_mhz = 0, gemm_clock_mhz = 0;  // under a light load, and in the GEMM
  double mma_flops_per_clk = 0, gemm_flops_per_clk = 0, smem_bytes_per_clk = 0;  // per core
  double smem_latency_clk = 0, l2_latency_clk = 0, hbm_latency_ns = 0;
  double graph_launch_us = 0, stream_launch_us = 0;
  double pcie_bytes_per_us = 0;  // only where NVML does not describe the links
  double sustained_s = 0;        // for how long each read, and the GEMM, ran
  std::vector<ReadRate> reads;   // by rising working set
};

std::string hardware_file(const Device& device, const Findings& findings);

}  // namespace tilesim::probe
