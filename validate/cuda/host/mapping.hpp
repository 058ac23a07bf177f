// Chooses among the compiled configurations of our GEMM and attention kernels.
#pragma once

#include "host/shape.hpp"

namespace tilesim::probe {

struct Choice {
  int footprint = 0;  // an index into kGemmFootprints or kAttentionFootprints
  Mapping mapping;
};

// Of the configurations that agree with `pinned`, the largest tile that is more than half full and gives
// every core a block; failing that, the smallest. Both throw Skip if none agrees.
Choice choose_gemm(int batch, int m, int n, const Mapping& pinned, int cores);
Choice choose_attention(const AttentionShape& shape, const Mapping& pinned, int cores);

}  // namespace tilesim::probe
