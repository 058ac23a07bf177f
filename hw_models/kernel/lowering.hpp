// From a kernel to the tasks that the engine runs, at each level of detail.
#pragma once

#include "hw_models/kernel/detail.hpp"
#include "hw_models/kernel/dispatch.hpp"
#include "sim/task_graph.hpp"

namespace tilesim {

// A task stands for every block that runs the same slot of the same kind of core.
sim::TaskGraph lower_folded(const BlockCost& cost, const FoldedDispatch& dispatch);

// A task is one block on its core; a slot's first load and last epilogue are tasks of their own.
sim::TaskGraph lower_blocks(const BlockCost& cost, std::span<const DispatchedBlock> blocks, BlockSlots slots);

// A task is one load, product, softmax or store of one iteration.
sim::TaskGraph lower_steps(const BlockCost& cost, std::span<const DispatchedBlock> blocks, BlockSlots slots);
// At most, for a grid of so many blocks and iterations in all.
double tasks_at_steps(const BlockCost& cost, double blocks, double iterations);

}  // namespace tilesim
