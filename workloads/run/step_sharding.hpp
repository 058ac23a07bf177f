// From a model's step to the graphs that its devices run.
#pragma once

#include "workloads/models/layout_rules.hpp"
#include "workloads/passes/capacity.hpp"
#include "workloads/run/headroom.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

// The number that the busiest replica's batch is cut into.
Count micro_batches_of(const Step& step, const Layout& layout);

ShardedStep shard(const Model& model, const Step& step, const Precision& precision, const Stack& stack,
                  const Layout& layout);

// Whether the step has more prompt tokens than the engine takes at once.
bool is_chunked(const Step& step, const Stack& stack);

// Of the fullest device. It holds its replica's whole KV cache, and the activations of one micro-batch, or of
// the largest chunk of it.
MemoryUse sharded_memory(const Model& model, const Step& step, const Precision& precision, const Stack& stack,
                         const Layout& layout, const Workspace& workspace);
Growth growth_of(const Step& step, const Stack& stack, const Layout& layout);

}  // namespace tilesim
