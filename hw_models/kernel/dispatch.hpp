// Which core runs which block. It is decided once, so that every level of detail runs the same schedule and
// the order of simultaneous events cannot move a result.
#pragma once

#include <vector>

#include "hw_models/kernel/block_cost.hpp"

namespace tilesim {

// Lane l lies on core l mod cores.
struct DispatchedBlock {
  std::uint32_t slot;
  double iterations;
};

// Each block in turn goes to the slot that frees first. `overhead` is what a block costs beyond its
// iterations, in iterations.
std::vector<DispatchedBlock> dispatch_blocks(const Grid& grid, BlockSlots slots, double overhead);

// In iterations.
struct StartedBlock {
  double start;
  double iterations;
};

// The same for the first `count` blocks, where only their times matter.
std::vector<StartedBlock> start_blocks(const Grid& grid, Count slots, double overhead, Count count);

// Lanes of one core that have the same work.
struct SlotGroup {
  double slots = 0;
  double blocks = 0;
  double iterations = 0;
};

// Cores with much the same work, and one core's slots, the longest first.
struct CoreGroup {
  double cores = 0;
  SmallVector<SlotGroup, 2> slots;
};

// The same dispatch as a few representative cores, the busiest first. It conserves work, and its cost is
// bounded.
using FoldedDispatch = SmallVector<CoreGroup, 3>;
FoldedDispatch fold_dispatch(const Grid& grid, BlockSlots slots, double overhead);

}  // namespace tilesim
