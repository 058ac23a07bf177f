// What a GEMM moves, and how often its launch order makes it fetch the same bytes.
#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/gemm/gemm_kernel.hpp"
#include "workloads/ops/rows/row_kernel.hpp"

namespace tilesim {
namespace {

constexpr double kPartsInFlight = 4;

// The rows and columns of one product's tiles that `blocks` neighbours in the launch order span.
std::pair<double, double> span_of(double blocks, double band, double tile_rows, double tile_cols) {
  const double rows =
      std::clamp(std::max(std::min(band, blocks), blocks / tile_cols), 1.0, std::max(tile_rows, 1.0));
  return {rows, std::clamp(blocks / rows, 1.0, tile_cols)};
}

}  // namespace

SplitReduction GemmKernel::reduction(Count split) const {
  constexpr Count kLargestCluster = 8;
  const bool in_cluster = library_.cluster_reduce && hardware_.core.multicast && split <= kLargestCluster;
  if (split == 1 || in_cluster || library_.serial_split) return {.serial_loads = as_double(split - 1)};
  return {.partials = kAccumulator * rows_ * product(shape_.n, split)};
}

// A block that covers its part tile by tile passes over its panels several times, as its rereads say.
void GemmKernel::add_raster(Kernel& kernel, const TileGrid& tile_grid) const {
  const Mapping& mapping = kernel.mapping;
  // Blocks end when memory has served them, so the next wave starts unevenly. This is set against `steps`.
  kernel.drift = 2;
  if (mapping.block_m > 0) return;
  const Count cols = round_up(to_count(tile_grid.tile_cols), tile_grid.along_n ? mapping.cluster : 1);
  const double rows = as_double(tile_grid.tiles) / as_double(cols);
  const Count slices = std::max<Count>(1, std::min<Count>(std::llround(products_), tile_grid.tiles / cols));
  kernel.raster = {slices * mapping.split, std::max(1.0, rows / as_double(slices)), cols, mapping.raster};
  kernel.operands[0].panel = Panel::row;
  kernel.operands[1].panel = Panel::column;
  kernel.operands[tile_grid.along_n ? 0 : 1].multicast = mapping.cluster;
}

// Blocks are launched band by band, and down each column of a band. Those that run together share their
// loads, so an input is fetched once a wave, and the weights once a band.
void GemmKernel::add_inputs(Kernel& kernel, const TileGrid& tile_grid) const {
  const Mapping& mapping = kernel.mapping;
  const double tile_rows = tile_grid.tile_rows / products_;
  const double tile_cols = tile_grid.tile_cols;
  const double slices = products_ * as_double(mapping.split);
  const double wave =
      product(hardware_.cores, kernel.persistent ? 1 : occupancy_of(kernel, hardware_).blocks);
  const double waves = std::max(1.0, slices * tile_rows * tile_cols / wave);
  const double bands = std::max(1.0, std::ceil(tile_rows / as_double(mapping.raster) - 1e-9));
  const double band = tile_rows / bands;
  const double band_waves = band * tile_cols / wave;

  const Bytes input = input_;
  const Bytes weights = op_.reads[1].bytes;
  const Bytes output = op_.writes[0].bytes;
  // A wave that ends inside a column, or inside a band, leaves the next wave to fetch it again. The last
  // wave leaves nothing.
  const double input_fetches =
      waves == 1 ? 1 : band_waves + 1 - (band_waves + 1) / waves / std::max(band_waves, 1.0);
  const double weight_fetches = std::max(1.0, bands / std::max(1.0, 1 / band_waves));
  const double cut_columns = waves == 1 ? 0 : std::max(0.0, band - 1) / wave * (1 - 1 / waves);
  const double input_passes = std::clamp(input_fetches, 1.0, tile_cols);
  const Bytes wave_bytes = (input * input_passes + weights * weight_fetches + output) / waves;
  const Bytes band_bytes = std::max(wave_bytes, (weights + (input + output) / bands) / slices);

  const double col_loads = tile_grid.input_loads;
  const double row_loads = tile_grid.weight_loads;
  const double depth = as_double(mapping.tile_k);
  const double one_band = slices > 1 || bands > 1 ? 1 : 1 / waves;
  kernel.operands.push_back({.tensor = op_.reads[0].tensor,
                             .tile = tile_grid.input_tile * depth,
                             .requested = input * col_loads,
                             .footprint = input,
                             .rereads = {{{input * (std::min(input_passes, col_loads) - 1), wave_bytes}}},
                             .first_pass = one_band,
                             .last_pass = one_band});
  const double weight_pass = slices > 1 ? 1 : 1 / weight_fetches;
  const double across_bands = std::min(weight_fetches, row_loads) - 1;
  const double across_waves = std::min(weight_fetches * cut_columns, row_loads - 1 - across_bands);
  kernel.operands.push_back(
      {.tensor = op_.reads[1].tensor,
       .tile = tile_grid.weight_tile * depth,
       .requested = weights * row_loads,
       .footprint = weights,
       .rereads = {{{weights * across_bands, band_bytes}, {weights * across_waves, wave_bytes}}},
       .first_pass = weight_pass,
       .last_pass = weight_pass});
  add_raster(kernel, tile_grid);
  if (kernel.stride < hardware_.core.request) {
    // Most rows start inside a request, so an iteration's piece of them touches one more.
    const double straddling = 1 + (hardware_.core.request - kernel.stride) / (input_element_ * depth);
    for (Operand& operand : kernel.operands) {
      operand.tile *= straddling;
      operand.requested *= straddling;
    }
  }
  if (hardware_.groups() == 1) return;

  // Each group of cores takes neighbouring tiles of the wave, and shares loads only within itself.
  const double running = std::min(wave, slices * tile_rows * tile_cols);
  const auto [wave_rows, wave_cols] = span_of(running, band, tile_rows, tile_cols);
  const auto [own_rows, own_cols] =
      span_of(running / as_double(hardware_.groups()), band, tile_rows, tile_cols);
  kernel.operands[0].groups = wave_cols / own_cols;
  kernel.operands[1].groups = wave_rows / own_rows;
}

void GemmKernel::add_output(Kernels& kernels, const TileGrid& tile_grid) const {
  Kernel& kernel = kernels.front();
  const Mapping mapping = kernel.mapping;
  const double blocks = kernel.grid.blocks();
  const double elements = rows_ * as_double(shape_.n);
  const Use& output = op_.writes[0];
  const double tiles = tile_grid.tile_rows * tile_grid.tile_cols;
  const bool stream_k = mapping.stream_k.value_or(false);
  const double per_block = product(mapping.tile_m, mapping.tile_n) * (stream_k ? tiles / blocks : 1);

  // Accumulators are scaled, narrowed and turned through SMEM, so that the stores are whole lines.
  Compute& epilogue = kernel.compute[Part::epilogue];
  epilogue.vector = Flops{2 * per_block};
  epilogue.smem_reads = epilogue.smem_writes = output.bytes / elements * per_block;
  for (const RowKind kind : shape_.fused) add_row_work(epilogue, kind, per_block, stack_);
  for (const Use& use : std::span(op_.reads.data(), op_.reads.size()).subspan(2))
    kernel.stream(use.tensor, Part::epilogue, false, use.bytes);

  const SplitReduction joined = reduction(mapping.split);
  if (joined.partials) {
    kernel.stream(kPartials, Part::epilogue, true, joined.partials);
    kernels.push_back(declare_reduction(RowKind::reduce, output, elements, as_double(mapping.split),
                                        kPartsInFlight, hardware_, stack_));
    return;
  }
  if (mapping.split > 1) {
    epilogue.smem_reads = epilogue.smem_writes = kAccumulator * per_block;
    kernel.serial_loads = joined.serial_loads;
  }
  if (stream_k) {
    const Bytes partials = kAccumulator * elements / tiles * as_double(hardware_.cores);
    kernel.stream(kPartials, Part::epilogue, true, partials);
    Operand& fetched = kernel.stream(kPartials, Part::epilogue, false, partials);
    fetched.rereads[0] = {std::exchange(fetched.footprint, {}), partials};
    kernel.serial_loads = stream_k_loads(blocks, hardware_);
  }
  // The output is written as blocks end, so a single wave leaves all of it fresh in the cache.
  Operand& stored = kernel.stream(output.tensor, Part::epilogue, true, output.bytes);
  stored.first_pass = stored.last_pass =
      1 - std::min(1.0, as_double(hardware_.cores) / blocks) * (1 - output.bytes / kernel.touched());
  if (mapping.split == 1 || !library_.serial_split) return;
  // Each part but the first reads the sums so far, and each writes them.
  stored.tile *= as_double(mapping.split);
  stored.requested *= as_double(mapping.split);
  Operand& summed =
      kernel.stream(output.tensor, Part::epilogue, false, output.bytes * as_double(mapping.split - 1));
  summed.footprint = {};
}

}  // namespace tilesim
