// A step as the graphs that its devices run: one for each kind of pipeline stage and size of micro-batch.
#pragma once

#include "workloads/graph/capacity.hpp"
#include "workloads/sharding/layout.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

struct StageLayers {
  LayerRange layers;
  std::size_t kind = 0;  // stages of one kind run the same graph
};

// `count` equal micro-batches.
struct MicroBatches {
  Count count = 1;
  std::vector<OpGraph> graphs;  // by kind of stage
  OpGraph handover = {};        // between two stages
};

// Of the replica with the most work.
struct ShardedStep {
  Layout layout;
  std::vector<StageLayers> stages{{}};
  std::vector<MicroBatches> micro_batches;
};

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

}  // namespace tilesim
