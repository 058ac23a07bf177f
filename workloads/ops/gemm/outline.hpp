// What can be said of a kernel for a small part of the cost of declaring it.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

// What it takes to add up the parts of a loop that several blocks share.
struct SplitReduction {
  Bytes partials;  // left for a second launch
  double serial_loads = 0;
};

// No amount is more than the kernel's own, so that a time made from them is one that it cannot beat.
struct Outline {
  // Of a block.
  Compute iteration;
  Bytes iteration_tile;  // through its port
  Flops epilogue;        // vector work
  Bytes stored;
  Count buffers = 1;
  Count resident = 1;  // at most
  bool persistent = false;
  bool overlaps_epilogue = false;
  bool regrouped = false;  // blocks will be merged or joined, so only the totals hold

  // Of the grid.
  double blocks = 0;
  double iterations = 0;  // of each block
  Count cluster = 1;
  double most_padding = 1;  // by which filling clusters might still multiply the blocks
  Bytes reloaded;           // asked of the first shared level beyond the operands' own size
  SplitReduction reduction;
};

}  // namespace tilesim
