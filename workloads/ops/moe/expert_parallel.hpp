// Expert parallelism: each device holds some of the experts, and gets the tokens that chose them.
#pragma once

#include "workloads/ops/moe/moe.hpp"

namespace tilesim {

// Leaves the busiest device its own experts and their tokens. Where `replicas` pool their tokens, those
// travel to their experts and back. Returns the experts' new position.
std::size_t spread_experts(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout,
                           Count replicas);

}  // namespace tilesim
