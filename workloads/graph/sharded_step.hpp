// A step as the graphs that its devices run: one for each kind of pipeline stage and size of micro-batch.
#pragma once

#include <algorithm>

#include "workloads/graph/op_graph.hpp"

namespace tilesim {

enum class Phase { prefill, decode, generate, train };
constexpr auto names_of(Phase /*unused*/) { return names("prefill", "decode", "generate", "train"); }

// How attention sees the parts of a sequence that other devices hold.
enum class ContextMethod { ring, all_to_all };
constexpr auto names_of(ContextMethod /*unused*/) { return names("ring", "all_to_all"); }

// Ranks are numbered by tensor shard, then part of the context, then replica, then stage, so the busiest
// traffic has the nearest peers.
struct Layout {
  Count tp = 1;
  Count pp = 1;
  Count dp = 1;
  Count ep = 1;
  Count micro_batches = 0;  // 0 for as many as there are stages, batch allowing
  Count cp = 1;
  ContextMethod cp_method = ContextMethod::ring;
  Count spare_experts = 0;  // copies of the busiest, which are raised until `ep` divides all
  bool sequence_parallel =
      false;  // norms and residual adds are divided by token among a tensor-parallel group

  Count stage_devices() const { return tp * cp * dp; }
  Count devices() const { return stage_devices() * pp; }
  Count experts_held(Count experts) const { return ep > 1 ? ceil_div(experts + spare_experts, ep) : experts; }
  // Replicas that pool their tokens for the experts, and devices that share each expert.
  Count expert_pool() const { return std::max<Count>(1, ep / tp); }
  Count expert_split() const { return std::max<Count>(1, tp / ep); }
};

// Layers `first` to `end` - 1.
struct LayerRange {
  Count first = 0;
  Count end = 0;
};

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

}  // namespace tilesim
