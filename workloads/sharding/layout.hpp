// How a model and its batch are spread over devices.
#pragma once

#include "workloads/graph/precision.hpp"

namespace tilesim {

// Ranks are numbered by tensor shard, then replica, then stage, so the busiest traffic has the nearest peers.
struct Layout {
  Count tp = 1;
  Count pp = 1;
  Count dp = 1;
  Count ep = 1;
  Count micro_batches = 0;  // 0 for as many as there are stages, batch allowing

  Count devices() const { return tp * pp * dp; }
  // Replicas that pool their tokens for the experts, and devices that share each expert.
  Count expert_pool() const { return std::max<Count>(1, ep / tp); }
  Count expert_split() const { return std::max<Count>(1, tp / ep); }
};

// Throws InputError, with the values that would work, if a degree does not suit the model.
void check_layout(const Layout& layout, const Model& model);

// Why engines would refuse to load these weights in this layout; empty if they would not.
std::string cut_scale_blocks(const Layout& layout, const Model& model, const Precision& precision);

// Every layout of exactly this many devices that suits the model.
std::vector<Layout> layouts_of(const Model& model, Count devices);

// The layers of each pipeline stage. Those left over go to the middle, since the ends have the embedding and
// head.
std::vector<LayerRange> stages_of(const Model& model, Count pp);

// One of `parts` shares of a batch, dealt round with the longest first. So share 0 is the largest.
std::vector<Sequences> share_of(std::vector<Sequences> batch, Count parts, Count part);

}  // namespace tilesim
