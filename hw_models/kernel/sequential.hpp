// Kernels on a core that runs its grid in sequence, while DMA fills its scratchpad for the next iteration.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

// Inputs and outputs have one buffer in use and one with the DMA engine.
inline constexpr Count kDoubleBuffered = 2;

// One program on all of the core's slots. It spills to the scratchpad, so registers do not bound its tiles.
Footprint whole_core(const Hardware& hardware, Bytes smem);

// Every iteration has a fixed cost, so a compiler gives it several small problems at once, such as heads.
// This merges blocks by a divisor of `alike`, while an iteration moves at most `window` and every core keeps
// its share.
void merge_blocks(Kernel& kernel, Count alike, Bytes window, const Hardware& hardware);

}  // namespace tilesim
