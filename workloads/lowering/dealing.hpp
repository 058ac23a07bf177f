// Which core runs which block. It is decided once, so that every level of detail runs the same schedule and
// the order of simultaneous events cannot move a result.
#pragma once

#include <vector>

#include "workloads/lowering/block_cost.hpp"

namespace tilesim {

// Lane l lies on core l mod cores.
struct DealtBlock {
  std::uint32_t lane;
  double steps;
};

// Each block in turn goes to the lane that frees first. `overhead` is what a block costs beyond its steps, in
// steps.
std::vector<DealtBlock> deal_blocks(const Grid& grid, Lanes lanes, double overhead);

// Lanes of one core that have the same work.
struct LaneGroup {
  double lanes = 0;
  double blocks = 0;
  double steps = 0;
};

// Cores with much the same work, and one core's lanes, the longest first.
struct CoreGroup {
  double cores = 0;
  SmallVector<LaneGroup, 2> lanes;
};

// The same deal as a few representative cores, the busiest first. It conserves work, and its cost is bounded.
using FoldedDeal = SmallVector<CoreGroup, 3>;
FoldedDeal fold_deal(const Grid& grid, Lanes lanes, double overhead);

}  // namespace tilesim
