// A GEMM on cores that run its grid in sequence: the depth innermost, and each core a run of the tiles.
#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"
#include "hw_models/kernel/sequential.hpp"
#include "workloads/ops/gemm/gemm_kernel.hpp"

namespace tilesim {

// SMEM holds the sums and the output's buffers. Weights are read from it once, and rows once for each array
// that they stream through.
[[gnu::noinline]] GemmKernel::WarpLayout GemmKernel::organise_in_sequence(const Mapping& mapping) const {
  const IssuedTile tile = issue_tile(hardware_, shape_.dtype, mapping.tile_m, mapping.tile_n, false);
  const Bytes result =
      kAccumulator + element_size(activation_type(shape_.dtype)) * as_double(kDoubleBuffered);
  return {
      .footprint = whole_core(hardware_, result * product(mapping.tile_m, mapping.tile_n)),
      .issued_area = tile.area(),
      .smem_reads = weight_element_ * as_double(mapping.tile_n) +
                    input_element_ * product(mapping.tile_m, ceil_div(mapping.tile_n, hardware_.matrix.n)),
      .most_resident = 1,
      .overlaps_epilogue = true};
}

// The bytes of input and of weights that DMA brings in. A tile that is unchanged from the last iteration
// stays, which can only happen if one iteration covers the whole depth.
std::pair<Bytes, Bytes> GemmKernel::fetches_in_sequence(const Mapping& mapping) const {
  const double tile_rows = row_tiles(mapping.tile_m) / products_;
  const double tile_cols = as_double(ceil_div(shape_.n, mapping.tile_n));
  double input_passes = tile_cols;
  double weight_passes = tile_rows;
  if (mapping.tile_k >= shape_.k) {
    const double cores = as_double(hardware_.cores) / products_;  // each must fetch its own copy
    const double bands =
        tile_cols == 1 ? 1 : std::max(1.0, std::ceil(tile_rows / as_double(mapping.raster) - 1e-9));
    if (mapping.raster == 1 || tile_rows <= 1) input_passes = std::clamp(cores / tile_rows, 1.0, tile_cols);
    weight_passes = std::min(std::max(bands, cores / tile_cols), tile_rows);
  }
  return {input_ * input_passes, op_.reads[1].bytes * weight_passes};
}

void GemmKernel::add_inputs_in_sequence(Kernel& kernel) const {
  const auto add = [&](TensorId tensor, Bytes distinct, Bytes fetched) {
    Operand& operand = kernel.stream(tensor, Part::loop, false, fetched);
    operand.footprint = distinct;
    operand.rereads[0] = {fetched - distinct, distinct};
  };
  const auto [input, weights] = fetches_in_sequence(kernel.mapping);
  add(op_.reads[0].tensor, input_, input);
  add(op_.reads[1].tensor, op_.reads[1].bytes, weights);
}

}  // namespace tilesim
