// What a tile of products asks of a core, which depends on how the matrix unit is fed.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

inline constexpr Bytes kAccumulator{4};

// A tile rounded up to whole instructions. `fixed` lies along the instruction's m, and `free` along its n.
struct IssuedTile {
  Count fixed = 0;
  Count free = 0;
  bool swapped = false;  // the tile's columns lie along m, which suits few rows

  double area() const { return product(fixed, free); }
};

IssuedTile issue_tile(const Hardware& hardware, DType type, Count rows, Count cols, bool may_swap);

// The device as a kernel sees it that uses only the instructions of one warp, and none of the later units.
Hardware at_warp_level(Hardware hardware);
// Of the matrix rate, with the instructions that this description of the core has.
inline double instruction_share(const Hardware& hardware, DType type) {
  return hardware.on_matrix_unit(type) && !hardware.matrix.reads_smem ? hardware.matrix.warp_share : 1;
}

// The depth of one instruction.
Count instruction_depth(const Hardware& hardware, DType type);

// From a row's entering a systolic array to its last sum's leaving. Other units have none.
Cycles array_fill(const Hardware& hardware, DType type);

// Register traffic of some products: accumulators in and out at each instruction, and operands that pass
// through.
Bytes product_register_bytes(const Hardware& hardware, DType type, Flops products, Bytes operands);

// Threads that run one matrix instruction together.
Count issue_group(const Hardware& hardware, DType type);

}  // namespace tilesim
