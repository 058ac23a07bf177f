// From the whole graph to one device's part of it, with the communication that joins the parts.
#pragma once

#include "workloads/graph/sharded_step.hpp"

namespace tilesim {

// Divides each split dimension among its devices; where that is uneven, this is the largest part. Where
// `replicas` pool their tokens for the experts, those travel to their experts and back.
void shard_graph(OpGraph& graph, const Layout& layout, Count replicas);

// What one pipeline stage hands to the next.
OpGraph stage_handover(Shape residual, DType dtype, const Layout& layout);

}  // namespace tilesim
