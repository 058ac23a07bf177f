// The microbenchmarks as steps, so that their results are checked like any operator's.
#pragma once

#include "operators/step.hpp"

namespace tilesim::probe {

// 1024 threads a core are resident together on every architecture, so all blocks run in one wave.
inline constexpr int kBenchBlocksPerCore = 4;
inline constexpr int kBenchWarpsPerCore = kBenchBlocksPerCore * kBenchThreads / 32;

Step read_step(int64_t bytes, int64_t passes, int cores);
Step copy_step(int64_t bytes);
Step smem_read_step(int loads_per_warp, int cores);
Step mma_step(int iterations, int cores);

// Follows `hops` links of a random cycle through `nodes` nodes that lie `stride_bytes` apart.
struct Chase {
  int nodes, stride_bytes, hops;
  bool in_smem;
};

Step chase_step(const Chase& chase);

}  // namespace tilesim::probe
