// From a kernel to the tasks that the engine runs, at each level of detail.
#pragma once

#include "hw_models/kernel/tile_memory.hpp"

namespace tilesim {

// It refers to the planned kernel, and serves one run.
struct LoweredKernel {
  sim::TaskGraph graph;
  std::unique_ptr<TileMemory> memory = nullptr;
};

LoweredKernel lower_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail);

// A task stands for every block that runs the same slot of the same kind of core.
sim::TaskGraph lower_folded(const BlockCost& cost, const FoldedDispatch& dispatch);

// A task is one block on its core; a slot's first load and last epilogue are tasks of their own.
sim::TaskGraph lower_blocks(const BlockCost& cost, std::span<const DispatchedBlock> blocks, BlockSlots slots);

// A task is one load, product, softmax or store of one iteration. `memory` is told of the transfers, and must
// respond to them in the run; it is null for a device with no cache.
sim::TaskGraph lower_steps(const BlockCost& cost, std::span<const DispatchedBlock> blocks, BlockSlots slots,
                           TileMemory* memory);
// At most, for a grid of so many blocks and iterations in all.
double tasks_at_steps(const BlockCost& cost, double blocks, double iterations);

}  // namespace tilesim
