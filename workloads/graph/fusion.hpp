// Merging neighbouring operators into one kernel, which saves a launch and a trip through memory.
#pragma once

#include "workloads/graph/op_graph.hpp"

namespace tilesim {

// What a stack can merge.
struct Fusion {
  bool projections = true;        // Q, K and V in one GEMM; gate and up in another
  bool residual_norm = true;      // a residual add into the norm that follows
  bool rope_kv_write = true;      // the KV write into the rotary embedding
  bool activation = true;         // an ungated activation into its GEMM's epilogue
  bool gated_activation = false;  // a gated one too
  bool quantize = false;  // the cast to FP8 into the norm or activation before a GEMM, whose scale is static
};

// All but `projections`, which changes the weights' layout and so is the builder's to apply.
void fuse(OpGraph& graph, const Fusion& fusion);

}  // namespace tilesim
