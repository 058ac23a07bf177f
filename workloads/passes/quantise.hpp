// Other formats for the weights of a graph that no model built.
#pragma once

#include "workloads/ops/interface/op_type.hpp"
#include "workloads/ops/interface/precision.hpp"

namespace tilesim {

// As in a model, the embedding and the head keep their format.
void quantise(OpGraph& graph, const LinearFormat& format);

}  // namespace tilesim
