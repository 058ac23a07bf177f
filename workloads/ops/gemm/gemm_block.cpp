// How a GEMM block's threads share its tile, and what the block occupies.
#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/gemm/gemm_kernel.hpp"

namespace tilesim {
namespace {

constexpr Count kAddressRegisters = 32;

}  // namespace

// Paired cores each hold half of the operand on the instruction's free side.
Bytes GemmKernel::stage_bytes(const Mapping& mapping, const WarpLayout& block) const {
  const double held = hardware_.matrix.paired && mapping.cluster > 1 ? 0.5 : 1;
  return (input_element_ * as_double(mapping.tile_m) * (block.swapped ? held : 1) +
          weight_element_ * as_double(mapping.tile_n) * (block.swapped ? 1 : held)) *
         as_double(mapping.tile_k);
}

GemmKernel::WarpLayout GemmKernel::lay_out_warps(const Mapping& mapping) const {
  if (hardware_.core.sequential) return organise_in_sequence(mapping);
  const Core& core = hardware_.core;
  const MatrixUnit& unit = hardware_.matrix;
  const IssuedTile tile = issue_tile(hardware_, shape_.dtype, mapping.tile_m, mapping.tile_n, library_.swap);
  const Count group = issue_group(hardware_, shape_.dtype);
  const Count area = tile.fixed * tile.free;
  WarpLayout block{
      .issued_area = tile.area(), .most_resident = specialised() ? 1 : 4, .swapped = tile.swapped};

  if (group > core.warp) {
    // Each instruction reads its own rows of one operand and all of the other from SMEM.
    const double free = as_double(tile.free) / (unit.paired && mapping.cluster > 1 ? 2 : 1);
    block.smem_reads = input_element_ * as_double(tile.fixed / unit.m) * (as_double(unit.m) + free);
    if (unit.tensor_memory) {
      const Bytes accumulators = kAccumulator * tile.area();
      block.overlaps_epilogue = 2 * accumulators <= unit.tensor_memory;
      block.footprint = {
          2 * group, 2 * kAddressRegisters, {}, accumulators * (block.overlaps_epilogue ? 2 : 1)};
      return block;
    }
    // Two groups of math warps and a loader, which gives up most of its registers. Where one group can hold a
    // tile they take a tile each, and one's epilogue hides under the other's products.
    const Count room = core.thread_registers - kAddressRegisters - kAddressRegisters / 4;
    block.overlaps_epilogue = area <= room * group && shape_.weight_dtype != DType::fp8_block;
    const Count math_groups = std::max<Count>(2, ceil_div(area, room * group));
    const Count accumulators = ceil_div(area, group * (block.overlaps_epilogue ? 1 : math_groups));
    block.footprint = {(math_groups + 1) * group,
                       math_groups * accumulators / (math_groups + 1) + kAddressRegisters * 3 / 4};
    return block;
  }

  // Warps hold near-square parts of the tile in registers, and each loads its own operands for them.
  const bool matrix = hardware_.on_matrix_unit(shape_.dtype);
  const Count most_accumulators = core.thread_registers * 5 / 8;
  Count warps = std::clamp<Count>(area / (matrix ? unit.m * unit.n : core.warp), 1, core.partitions);
  Count rows = tile.fixed;
  Count cols = tile.free;
  while (area > warps * core.warp * most_accumulators) warps *= 2;
  for (Count parts = 1; parts < warps; parts *= 2) (rows >= cols ? rows : cols) /= 2;
  const auto [token_side, weight_side] = tile.swapped ? std::pair(cols, rows) : std::pair(rows, cols);
  block.smem_reads =
      (input_element_ * as_double(token_side) + weight_element_ * as_double(weight_side)) * as_double(warps);
  block.weight_readers = product(warps, weight_side) / as_double(mapping.tile_n);
  block.footprint = {warps * core.warp,
                     ceil_div(area, warps * core.warp) + (rows + cols) / 3 + kAddressRegisters};
  return block;
}

}  // namespace tilesim
