// The program of a GEMM with a given mapping.
#include "workloads/kernels/gemm.hpp"

#include <cmath>

#include "workloads/kernels/matrix_tile.hpp"
#include "workloads/kernels/rows.hpp"

namespace tilesim {
namespace {

constexpr Count kAddressRegisters = 32;
constexpr double kPartsInFlight = 4;

bool reduces_in_cluster(const Mapping& mapping, const GemmLibrary& library, const Hardware& hardware) {
  constexpr Count kLargestCluster = 8;
  return library.cluster_reduce && hardware.core.multicast && mapping.split <= kLargestCluster;
}

Family family_of(GemmKind kind) {
  constexpr EnumArray<GemmKind, Family> kFamilies{{Family::gemm, Family::vector_gemm, Family::narrow_gemm,
                                                   Family::narrow_gemm, Family::narrow_gemm,
                                                   Family::unpacking_gemm, Family::experts}};
  return kFamilies[kind];
}

bool unpacks(const Gemm& shape) { return bits_of(shape.weight_dtype) < bits_of(shape.dtype); }

}  // namespace

GemmKind gemm_kind(const Gemm& shape, bool grouped, const Hardware& hardware) {
  if (!hardware.on_matrix_unit(shape.dtype)) return GemmKind::vector_gemm;
  if (unpacks(shape)) return GemmKind::unpacking_gemm;
  if (shape.weight_dtype == DType::fp8_block) return GemmKind::block_gemm;
  if (bits_of(shape.dtype) < 8) return GemmKind::fp4_gemm;
  if (grouped) return GemmKind::experts;
  return bits_of(shape.dtype) == 8 ? GemmKind::narrow_gemm : GemmKind::gemm;
}

GemmKernel::GemmKernel(const Operator& op, const Hardware& hardware, const Stack& stack,
                       std::span<const ExpertLoad> groups)
    : op_(op),
      shape_(std::get<Gemm>(op.shape)),
      hardware_(hardware),
      stack_(stack),
      kind_(gemm_kind(shape_, !groups.empty(), hardware)),
      library_(stack.gemms[kind_]),
      groups_(groups.begin(), groups.end()) {
  if (groups_.empty()) groups_.push_back({product(shape_.batch), product(shape_.m)});
  for (const ExpertLoad& group : groups_) {
    products_ += group.experts;
    rows_ += group.experts * group.tokens;
  }
  input_element_ = element_size(shape_.dtype);
  weight_element_ = op.reads[1].bytes / (products_ * product(shape_.n, shape_.k));
}

// With a copy engine, one warp can feed the others and carry on into the next tile.
bool GemmKernel::specialised() const {
  return hardware_.core.copy_engine && hardware_.on_matrix_unit(shape_.dtype);
}

double GemmKernel::row_tiles(Count tile_m) const {
  double tiles = 0;
  for (const ExpertLoad& group : groups_) tiles += group.experts * std::ceil(group.tokens / product(tile_m));
  return tiles;
}

// A cluster's blocks lie along the instruction's fixed side, and load the other operand once between them.
// With too few tiles on that side they lie along the other, unless pairs of them share an instruction.
bool GemmKernel::clusters_along_n(const Mapping& mapping, const Organisation& block) const {
  return block.swapped ||
         (!hardware_.matrix.paired && row_tiles(mapping.tile_m) < products_ * product(mapping.cluster));
}

// Paired cores each hold half of the operand on the instruction's free side.
Bytes GemmKernel::stage_bytes(const Mapping& mapping, const Organisation& block) const {
  const double held = hardware_.matrix.paired && mapping.cluster > 1 ? 0.5 : 1;
  return (input_element_ * product(mapping.tile_m) * (block.swapped ? held : 1) +
          weight_element_ * product(mapping.tile_n) * (block.swapped ? 1 : held)) *
         product(mapping.tile_k);
}

GemmKernel::Organisation GemmKernel::organise(const Mapping& mapping) const {
  const Core& core = hardware_.core;
  const MatrixUnit& unit = hardware_.matrix;
  const IssuedTile tile = issue_tile(hardware_, shape_.dtype, mapping.tile_m, mapping.tile_n, library_.swap);
  const Count group = issue_group(hardware_, shape_.dtype);
  const Count area = tile.fixed * tile.free;
  Organisation block{
      .issued_area = tile.area(), .most_resident = specialised() ? 1 : 4, .swapped = tile.swapped};

  if (group > core.warp) {
    // Each instruction reads its own rows of one operand and all of the other from SMEM.
    const double free = product(tile.free) / (unit.paired && mapping.cluster > 1 ? 2 : 1);
    block.smem_reads = input_element_ * product(tile.fixed / unit.m) * (product(unit.m) + free);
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
      (input_element_ * product(token_side) + weight_element_ * product(weight_side)) * product(warps);
  block.weight_readers = product(warps, weight_side) / product(mapping.tile_n);
  block.footprint = {warps * core.warp,
                     ceil_div(area, warps * core.warp) + (rows + cols) / 3 + kAddressRegisters};
  return block;
}

// What narrow formats cost in the loop, beside the products.
void GemmKernel::add_conversions(Kernel& kernel, const Organisation& block) const {
  constexpr double kUnpackWork =
      1.25;  // for each weight: mask, shift, subtract and scale, two weights at a time
  constexpr double kScaledDepth = 128;
  const Mapping& mapping = kernel.mapping;
  Compute& step = kernel.compute[Part::loop];
  if (unpacks(shape_)) {
    step.vector += Flops{kUnpackWork * product(mapping.tile_n, mapping.tile_k) * block.weight_readers};
  } else if (shape_.weight_dtype == DType::fp8_block && !hardware_.matrix.tensor_memory) {
    // Each block of depth has its own scale, so its sums are scaled into a second set of accumulators.
    // A unit with tensor memory applies the scales itself.
    step.vector += Flops{block.issued_area * product(mapping.tile_k) / kScaledDepth};
  }
}

// Blocks are launched band by band, and down each column of a band. Those that run together share their
// loads, so an input is fetched once a wave, and the weights once a band.
void GemmKernel::add_inputs(Kernel& kernel, const Organisation& block) const {
  const Mapping& mapping = kernel.mapping;
  const double tile_rows = row_tiles(mapping.tile_m) / products_;
  const double tile_cols = product(ceil_div(shape_.n, mapping.tile_n));
  const double slices = products_ * product(mapping.split);
  const double wave = product(hardware_.cores, occupancy(hardware_, kernel.footprint).blocks);
  const double waves = std::max(1.0, slices * tile_rows * tile_cols / wave);
  const double bands = std::max(1.0, std::ceil(tile_rows / product(mapping.raster) - 1e-9));
  const double band = tile_rows / bands;
  const double band_waves = band * tile_cols / wave;

  const Bytes input = input_element_ * rows_ * product(shape_.k);
  const Bytes weights = op_.reads[1].bytes;
  const Bytes output = op_.writes[0].bytes;
  // A wave that ends inside a column, or inside a band, leaves the next wave to fetch it again.
  const double input_fetches =
      waves == 1 ? 1 : band_waves + 1 - (band_waves + 1) / std::max(waves, 1.0) / std::max(band_waves, 1.0);
  const double weight_fetches = std::max(1.0, bands / std::max(1.0, 1 / band_waves));
  const double cut_columns = waves == 1 ? 0 : std::max(0.0, band - 1) / wave * (1 - 1 / waves);
  const double input_passes = std::clamp(input_fetches, 1.0, tile_cols);
  const Bytes wave_bytes = (input * input_passes + weights * weight_fetches + output) / waves;
  const Bytes band_bytes = std::max(wave_bytes, (weights + (input + output) / bands) / slices);

  const bool along_n = clusters_along_n(mapping, block);
  const double cluster = product(mapping.cluster);
  const double held = 1 / std::min(cluster, 2.0);  // the rest comes from a neighbour, not through the port
  const double col_loads = along_n ? std::ceil(tile_cols / cluster) : tile_cols;
  const double row_loads = along_n ? tile_rows : std::max(1.0, tile_rows / cluster);
  const double depth = product(mapping.tile_k);
  const double height =
      std::min(product(mapping.tile_m), std::ranges::max(groups_, {}, &ExpertLoad::tokens).tokens);
  const double width = product(std::min(mapping.tile_n, shape_.n));
  const double one_band = slices > 1 || bands > 1 ? 1 : 1 / waves;
  kernel.operands.push_back({.tensor = op_.reads[0].tensor,
                             .tile = input_element_ * height * depth * (along_n ? held : 1),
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
       .tile = weight_element_ * width * depth * (along_n ? 1 : held),
       .requested = weights * row_loads,
       .footprint = weights,
       .rereads = {{{weights * across_bands, band_bytes}, {weights * across_waves, wave_bytes}}},
       .first_pass = weight_pass,
       .last_pass = weight_pass});
}

void GemmKernel::add_output(Kernels& kernels) const {
  Kernel& kernel = kernels.front();
  const Mapping mapping = kernel.mapping;
  const double blocks = kernel.grid.blocks();
  const double elements = rows_ * product(shape_.n);
  const Use& output = op_.writes[0];
  const double tiles = row_tiles(mapping.tile_m) * product(ceil_div(shape_.n, mapping.tile_n));
  const bool stream_k = mapping.stream_k.value_or(false);
  const double per_block = product(mapping.tile_m, mapping.tile_n) * (stream_k ? tiles / blocks : 1);

  // Accumulators are scaled, narrowed and turned through SMEM, so that the stores are whole lines.
  Compute& epilogue = kernel.compute[Part::epilogue];
  epilogue.vector = Flops{2 * per_block};
  epilogue.smem_reads = epilogue.smem_writes = output.bytes / elements * per_block;
  for (const RowKind kind : shape_.fused) add_row_work(epilogue, kind, per_block, stack_);
  for (const Use& use : std::span(op_.reads).subspan(2))
    kernel.stream(use.tensor, Part::epilogue, false, use.bytes);

  if (mapping.split > 1 && !reduces_in_cluster(mapping, library_, hardware_)) {
    kernel.stream(kPartials, Part::epilogue, true, kAccumulator * elements * product(mapping.split));
    kernels.push_back(declare_reduction(RowKind::reduce, output, elements, product(mapping.split),
                                        kPartsInFlight, hardware_, stack_));
    return;
  }
  if (mapping.split > 1) {
    epilogue.smem_reads = epilogue.smem_writes = kAccumulator * per_block;
    kernel.serial_loads = product(mapping.split - 1);
  }
  if (stream_k) {
    // Each core leaves one unfinished tile for a neighbour, and finishes one of another's.
    const Bytes partials = kAccumulator * elements / tiles * product(hardware_.cores);
    kernel.stream(kPartials, Part::epilogue, true, partials);
    Operand& fetched = kernel.stream(kPartials, Part::epilogue, false, partials);
    fetched.rereads[0] = {std::exchange(fetched.footprint, {}), partials};
    kernel.serial_loads = 2 * product(hardware_.cores) / blocks;
  }
  Operand& stored = kernel.stream(output.tensor, Part::epilogue, true, output.bytes);
  stored.first_pass = stored.last_pass =
      1 - std::min(1.0, product(hardware_.cores) / blocks) * (1 - output.bytes / kernel.touched());
}

Kernels GemmKernel::declare(const Mapping& mapping) const {
  const Organisation block = organise(mapping);
  Kernels kernels(1);
  Kernel& kernel = kernels.front();
  kernel.name = "gemm";
  kernel.family = family_of(kind_);
  kernel.dtype = shape_.dtype;
  kernel.mapping = mapping;
  kernel.footprint = block.footprint;
  kernel.footprint.smem = stage_bytes(mapping, block) * product(mapping.stages);
  kernel.useful = {2 * rows_ * product(shape_.n, shape_.k)};
  kernel.buffers = mapping.stages;
  kernel.persistent = specialised();
  kernel.overlaps_epilogue = specialised() && block.overlaps_epilogue;
  kernel.overlaps_vector = true;
  kernel.speed = library_.speed;

  double tile_rows = row_tiles(mapping.tile_m);
  Count tile_cols = ceil_div(shape_.n, mapping.tile_n);
  if (clusters_along_n(mapping, block)) {
    tile_cols = round_up(tile_cols, mapping.cluster);
  } else if (mapping.cluster > 1) {
    tile_rows = row_tiles(mapping.tile_m * mapping.cluster) * product(mapping.cluster);
  }
  const Count tiles = to_count(tile_rows * product(tile_cols));
  const Count steps = ceil_div(shape_.k, mapping.tile_k);
  if (mapping.stream_k.value_or(false)) {
    const Count blocks = round_up(tiles, hardware_.cores);
    kernel.grid.classes = {{blocks, std::max(1.0, product(tiles, steps) / product(blocks))}};
  } else {
    kernel.grid.classes = {
        {to_count(product(tiles, mapping.split)), product(ceil_div(steps, mapping.split))}};
  }

  const double depth = product(round_up(mapping.tile_k, instruction_depth(hardware_, shape_.dtype)));
  Compute& step = kernel.compute[Part::loop];
  step.products = {2 * block.issued_area * depth};
  step.smem_reads = block.smem_reads * depth;
  step.registers = product_register_bytes(hardware_, shape_.dtype, step.products, step.smem_reads);
  if (!specialised()) {
    // Without a copy engine the math warps issue every load themselves, 16 bytes a thread, and a few more
    // instructions for the loop. On the vector unit the epilogue, too, competes with other blocks' products.
    constexpr Bytes kLoad{16};
    constexpr double kLoopWork = 8;
    constexpr double kEpilogueWork = 4;
    const bool matrix = hardware_.on_matrix_unit(shape_.dtype);
    const double threads = product(block.footprint.threads);
    const Bytes read =
        matrix ? step.smem_reads : 2 * input_element_ * std::sqrt(block.issued_area * threads) * depth;
    step.bookkeeping = {(read + 2 * stage_bytes(mapping, block)) / kLoad + kLoopWork * threads +
                        (matrix ? 0 : kEpilogueWork * block.issued_area / kernel.grid.classes.front().steps)};
  }
  if (!hardware_.core.async_copy) {
    step.smem_writes = stage_bytes(mapping, block);
    step.registers += 2 * step.smem_writes;
  }

  add_conversions(kernel, block);
  add_inputs(kernel, block);
  add_output(kernels);
  return kernels;
}

}  // namespace tilesim
