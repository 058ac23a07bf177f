// Merging neighbouring operators into one kernel, which saves a launch and a trip through memory.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

// All but `projections`, which changes the weights' layout and so is the builder's to apply.
void fuse(OpGraph& graph, const Fusion& fusion);

}  // namespace tilesim
