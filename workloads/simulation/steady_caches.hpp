// What a segment finds in the caches once it is in steady state.
#pragma once

#include "workloads/simulation/conditions.hpp"

namespace tilesim {

// Every repeat uses the same buffers for its activations, but its weights and KV cache come round again only
// after all the rest has passed.
void prepare_caches(Residency& residency, const OpGraph& graph, const Segment& segment,
                    const Hardware& hardware, const Benchmark& benchmark, const Conditions& conditions);

}  // namespace tilesim
