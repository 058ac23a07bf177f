// From the whole model to one device's part of it, with the communication that joins the parts.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/sharding/layout.hpp"

namespace tilesim {

// Heads, FFN columns and the vocabulary are divided; where that is uneven, this is the largest part. Norms,
// routers and the latent's projections stay whole.
Model tensor_shard(Model model, const Layout& layout);

// Adds an all-reduce after each partial sum, and an all-gather after each set of columns.
void join_tensor_shards(OpGraph& graph, const Layout& layout);

// Leaves the busiest device its own experts and their tokens. Where `replicas` pool their tokens, those
// travel to their experts and back.
void spread_experts(OpGraph& graph, const Layout& layout, Count replicas);

// What one pipeline stage hands to the next.
OpGraph stage_handover(Bytes residual, const Layout& layout);

}  // namespace tilesim
