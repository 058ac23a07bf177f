#include "hw_models/kernel/matrix_tile.hpp"

namespace tilesim {

IssuedTile issue_tile(const Hardware& hardware, DType type, Count rows, Count cols, bool may_swap) {
  if (!hardware.on_matrix_unit(type)) return {rows, cols};
  const MatrixUnit& unit = hardware.matrix;
  if (unit.systolic) {
    // A row enters each clock, and an array waits for its next weights if it runs out of rows first.
    return {round_up(std::max(rows, to_count(unit.weight_load.value)), unit.m), round_up(cols, unit.n)};
  }
  const IssuedTile upright{round_up(rows, unit.m), round_up(cols, unit.n)};
  const IssuedTile swapped{round_up(cols, unit.m), round_up(rows, unit.n), true};
  // With no padding either way, the longer side goes along n, where one instruction covers it.
  const bool better = std::pair(swapped.area(), swapped.fixed) < std::pair(upright.area(), upright.fixed);
  return may_swap && better ? swapped : upright;
}

Hardware at_warp_level(Hardware hardware) {
  if (hardware.matrix.reads_smem) hardware.matrix.m = 16;
  hardware.matrix.reads_smem = hardware.matrix.paired = false;
  hardware.matrix.tensor_memory = {};
  hardware.core.copy_engine = hardware.core.multicast = false;
  return hardware;
}

Count instruction_depth(const Hardware& hardware, DType type) {
  if (!hardware.on_matrix_unit(type)) return 1;
  const MatrixUnit& unit = hardware.matrix;
  return unit.systolic ? unit.k : std::max<Count>(1, unit.k * 16 / lane_bits(type));
}

Cycles array_fill(const Hardware& hardware, DType type) {
  const MatrixUnit& unit = hardware.matrix;
  return {unit.systolic && hardware.on_matrix_unit(type) ? as_double(unit.k + unit.n) : 0};
}

Bytes product_register_bytes(const Hardware& hardware, DType type, Flops products, Bytes operands) {
  const bool matrix = hardware.on_matrix_unit(type);
  const double updates = products.value / 2 / as_double(instruction_depth(hardware, type));
  const Bytes accumulators = matrix && hardware.matrix.tensor_memory ? Bytes{} : 2 * updates * kAccumulator;
  return accumulators + (matrix && hardware.matrix.reads_smem ? Bytes{} : 2 * operands);
}

Count issue_group(const Hardware& hardware, DType type) {
  const bool whole_core = hardware.on_matrix_unit(type) && hardware.matrix.reads_smem;
  return hardware.core.warp * (whole_core ? hardware.core.partitions : 1);
}

}  // namespace tilesim
