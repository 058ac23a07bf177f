// The program of a GEMM with a given mapping.
#include "workloads/ops/gemm/gemm_kernel.hpp"

#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"
#include "hw_models/kernel/sequential.hpp"
#include "workloads/ops/rows/row_kernel.hpp"

namespace tilesim {
namespace {

Family family_of(GemmKind kind) {
  constexpr EnumArray<GemmKind, Family> kFamilyOf{{Family::gemm, Family::vector_gemm, Family::narrow_gemm,
                                                   Family::narrow_gemm, Family::narrow_gemm,
                                                   Family::unpacking_gemm, Family::experts, Family::experts}};
  return kFamilyOf[kind];
}

bool unpacks(const Gemm& shape) {
  return bits_of(shape.weight_dtype) < bits_of(shape.dtype) && !shape.mixed_unit;
}

}  // namespace

GemmKind gemm_kind(const Gemm& shape, const Hardware& hardware) {
  // FP32 has kernels of its own, whichever unit runs them.
  if (shape.dtype == DType::fp32 || !hardware.on_matrix_unit(shape.dtype)) return GemmKind::vector_gemm;
  if (unpacks(shape)) return GemmKind::unpacking_gemm;
  if (shape.weight_dtype == DType::fp8_block) return GemmKind::block_gemm;
  if (bits_of(shape.dtype) < 8) return GemmKind::fp4_gemm;
  if (!shape.groups.empty()) return GemmKind::experts;
  return bits_of(shape.dtype) == 8 ? GemmKind::narrow_gemm : GemmKind::gemm;
}

const GemmLibrary& library_of(const Gemm& shape, const Hardware& hardware, const Stack& stack) {
  const GemmKind kind = gemm_kind(shape, hardware);
  return stack.gemms[shape.of_engine && kind != GemmKind::vector_gemm ? GemmKind::engine_experts : kind];
}

GemmKernel::GemmKernel(const Operator& op, const Hardware& hardware, const Stack& stack)
    : op_(op),
      shape_(op.attributes.as<Gemm>()),
      hardware_(hardware),
      stack_(stack),
      kind_(gemm_kind(shape_, hardware)),
      // On a sequential core, one compiler tiles every kind of product.
      library_(hardware.core.sequential ? stack.gemms[GemmKind::gemm] : library_of(shape_, hardware, stack)),
      groups_(shape_.groups.begin(), shape_.groups.end()),
      scanned_groups_(shape_.groups.empty() ? 0 : as_double(shape_.batch)) {
  if (groups_.empty()) groups_.push_back({as_double(shape_.batch), as_double(shape_.m)});
  for (const ExpertLoad& group : groups_) {
    products_ += group.experts;
    rows_ += group.experts * group.tokens;
    tallest_ = std::max(tallest_, group.tokens);
  }
  input_element_ = element_size(shape_.dtype);
  input_ = input_element_ * rows_ * as_double(shape_.k);
  weight_element_ = op.reads[1].bytes / (products_ * product(shape_.n, shape_.k));
}

// With a copy engine, one warp can feed the others and carry on into the next tile.
bool GemmKernel::specialised() const {
  return hardware_.core.sequential || (hardware_.core.copy_engine && hardware_.on_matrix_unit(shape_.dtype));
}

double GemmKernel::row_tiles(Count tile_m) const {
  double tiles = 0;
  for (const ExpertLoad& group : groups_)
    tiles += group.experts * std::ceil(group.tokens / as_double(tile_m));
  return tiles;
}

GemmKernel::TileGrid GemmKernel::cover_with(const Mapping& mapping, const WarpLayout& block) const {
  const double cluster = as_double(mapping.cluster);
  const double tile_rows = row_tiles(mapping.tile_m);
  const Count tile_cols = ceil_div(shape_.n, mapping.tile_n);
  // A cluster's blocks lie along the instruction's fixed side, and load the other operand once between them.
  // With too few tiles on that side they lie along the other, unless pairs of them share an instruction.
  const bool along_n = block.swapped || (!hardware_.matrix.paired && tile_rows < products_ * cluster);
  const bool stacked = !along_n && mapping.cluster > 1;
  const double padded_rows = stacked ? row_tiles(mapping.tile_m * mapping.cluster) * cluster : tile_rows;
  const double input_loads = as_double(along_n ? ceil_div(tile_cols, mapping.cluster) : tile_cols);

  const double tile_m = as_double(mapping.tile_m);
  const double overhang = 1 - rows_ / (padded_rows * tile_m);
  const double height =
      tallest_ <= tile_m ? tallest_ : tile_m * (1 + (specialised() ? library_.edge_cost * overhang : 0));
  const double held = mapping.cluster > 1 ? 0.5 : 1;  // the rest comes from a neighbour, not through the port
  return {
      .tile_rows = tile_rows,
      .tile_cols = as_double(tile_cols),
      .tiles = to_count(padded_rows * input_loads * (along_n ? cluster : 1)),
      .along_n = along_n,
      .input_tile = input_element_ * height * (along_n ? held : 1),
      .weight_tile = weight_element_ * as_double(std::min(mapping.tile_n, shape_.n)) * (along_n ? 1 : held),
      .input_loads = input_loads,
      .weight_loads = std::max(1.0, padded_rows / products_ / (stacked ? cluster : 1))};
}

BlockClass GemmKernel::blocks_of(Count tiles, Count iterations, Count split, bool stream_k) const {
  if (stream_k) {
    const Count blocks = round_up(tiles, hardware_.cores);
    return {blocks, std::max(1.0, product(tiles, iterations) / as_double(blocks))};
  }
  return {to_count(product(tiles, split)), as_double(ceil_div(iterations, split))};
}

Compute GemmKernel::iteration_work(const Mapping& mapping, const WarpLayout& block, double iterations) const {
  const double depth = as_double(round_up(mapping.tile_k, instruction_depth(hardware_, shape_.dtype)));
  Compute iteration{.products = {2 * block.issued_area * depth}, .vector = conversions(mapping, block)};
  iteration.smem_reads = block.smem_reads * depth;
  iteration.registers =
      product_register_bytes(hardware_, shape_.dtype, iteration.products, iteration.smem_reads);
  if (hardware_.core.sequential) {
    // The vector unit adds up the passes through an array, and each iteration updates the sums in SMEM.
    if (array_fill(hardware_, shape_.dtype))
      iteration.vector += Flops{block.issued_area * depth / as_double(hardware_.matrix.k)};
    iteration.smem_writes = kAccumulator * product(mapping.tile_m, mapping.tile_n);
    iteration.smem_reads += iteration.smem_writes;
    return iteration;
  }
  if (!specialised()) {
    // Without a copy engine the math warps issue every load themselves, 16 bytes a thread, and a few more
    // instructions for the loop. On the vector unit the epilogue, too, competes with other blocks' products.
    constexpr Bytes kLoad{16};
    constexpr double kLoopWork = 8;
    constexpr double kEpilogueWork = 4;
    const bool matrix = hardware_.on_matrix_unit(shape_.dtype);
    const double threads = as_double(block.footprint.threads);
    const Bytes read =
        matrix ? iteration.smem_reads : 2 * input_element_ * std::sqrt(block.issued_area * threads) * depth;
    iteration.bookkeeping = {(read + 2 * stage_bytes(mapping, block)) / kLoad + kLoopWork * threads +
                             (matrix ? 0 : kEpilogueWork * block.issued_area / iterations)};
  }
  if (!hardware_.core.async_copy) {
    iteration.smem_writes = stage_bytes(mapping, block);
    iteration.registers += 2 * iteration.smem_writes;
  }
  return iteration;
}

// What narrow formats cost in the loop, beside the products.
Flops GemmKernel::conversions(const Mapping& mapping, const WarpLayout& block) const {
  // For each weight: mask, shift, subtract and scale, two weights at a time.
  constexpr double kUnpackWork = 1.25;
  constexpr double kScaledDepth = 128;
  if (unpacks(shape_)) return {kUnpackWork * product(mapping.tile_n, mapping.tile_k) * block.weight_readers};
  // Each block of depth has its own scale, so its sums are scaled into a second set of accumulators.
  // A unit with tensor memory applies the scales itself.
  const bool rescales = shape_.weight_dtype == DType::fp8_block && !hardware_.matrix.tensor_memory;
  return {rescales ? block.issued_area * as_double(mapping.tile_k) / kScaledDepth : 0};
}

// A block takes as many of the smaller tiles, one after another, as cover one of the library's own.
void GemmKernel::join_tiles(Kernel& kernel) const {
  const Mapping& mapping = kernel.mapping;
  BlockClass& kind = kernel.grid.classes.front();
  const Count blocks =
      to_count(row_tiles(mapping.block_m) * product(ceil_div(shape_.n, mapping.block_n), mapping.split));
  const double tiles =
      product(ceil_div(mapping.block_m, mapping.tile_m), ceil_div(mapping.block_n, mapping.tile_n));
  // Padding is multiplied like the rest, but nothing is fetched for it.
  const double real_tiles = as_double(kind.blocks) / as_double(blocks);
  kind = {blocks, kind.iterations * tiles};
  Compute& epilogue = kernel.compute[Part::epilogue];
  for (Flops* flops : {&epilogue.vector, &epilogue.sfu}) *flops *= tiles;
  for (Bytes* bytes : {&epilogue.smem_reads, &epilogue.smem_writes}) *bytes *= tiles;
  for (Operand& operand : kernel.operands)
    operand.tile *= real_tiles / (operand.part == Part::loop ? tiles : 1);
}

Kernel GemmKernel::ideal() const {
  Kernel kernel;
  describe_program(kernel);
  kernel.grid.classes.push_back({1, 1});
  kernel.overlaps_epilogue = true;
  kernel.stream(op_.reads[0].tensor, Part::loop, false, input_);
  kernel.stream(op_.reads[1].tensor, Part::loop, false, op_.reads[1].bytes);
  kernel.stream(op_.writes[0].tensor, Part::epilogue, true, op_.writes[0].bytes);
  for (Operand& operand : kernel.operands) operand.first_pass = 0;
  return kernel;
}

// What does not depend on the mapping.
void GemmKernel::describe_program(Kernel& kernel) const {
  kernel.name = "gemm";
  kernel.family = family_of(kind_);
  kernel.dtype = shape_.dtype;
  kernel.useful = {2 * rows_ * product(shape_.n, shape_.k)};
  kernel.persistent = specialised();
  kernel.overlaps_vector = true;
  kernel.speed = library_.speed * instruction_share(hardware_, shape_.dtype);
  // That kernel loads a word a thread, which fills less of each request.
  constexpr double kWord = 4;
  if (is_misaligned(shape_, library_))
    kernel.request_share = std::min(1.0, kWord / as_double(library_.alignment));
  kernel.setup = library_.setup + library_.group_scan * scanned_groups_;
  kernel.step_sync =
      array_fill(hardware_, shape_.dtype) +
      (library_.grouped_sync && !shape_.groups.empty() ? library_.grouped_sync : library_.step_sync);
  if (!hardware_.core.sequential) kernel.stride = stride_of(shape_.k, shape_.dtype);
}

Kernels GemmKernel::declare(const Mapping& mapping) const {
  const WarpLayout block = lay_out_warps(mapping);
  const TileGrid tile_grid = cover_with(mapping, block);
  const BlockClass blocks = blocks_of(tile_grid.tiles, ceil_div(shape_.k, mapping.tile_k), mapping.split,
                                      mapping.stream_k.value_or(false));
  Kernels kernels(1, boost::container::default_init);
  Kernel& kernel = kernels.front();
  describe_program(kernel);
  kernel.mapping = mapping;
  kernel.footprint = block.footprint;
  kernel.footprint.smem += stage_bytes(mapping, block) * as_double(mapping.stages);
  kernel.grid.classes.push_back(blocks);
  kernel.buffers = mapping.stages;
  kernel.overlaps_epilogue = specialised() && block.overlaps_epilogue;
  kernel.compute[Part::loop] = iteration_work(mapping, block, blocks.iterations);
  if (hardware_.core.sequential) {
    add_inputs_in_sequence(kernel);
  } else {
    add_inputs(kernel, tile_grid);
  }
  add_output(kernels, tile_grid);
  if (mapping.block_m > 0 && !mapping.stream_k.value_or(false)) join_tiles(kernels.front());
  if (hardware_.core.sequential && scanned_groups_ == 0 && !mapping.stream_k.value_or(false))
    merge_blocks(kernels.front(), shape_.batch, stack_.window, hardware_);
  return kernels;
}

Kernel declare_gemv(const Operator& op, const Hardware& hardware, const Stack& stack) {
  const auto& shape = op.attributes.as<Gemm>();
  const RowOp stream{RowKind::copy, shape.batch * shape.n, shape.k, shape.weight_dtype};
  Kernel kernel = declare_rows(stream, op.reads, op.writes, hardware, stack);
  kernel.name = "gemv";
  Compute& iteration = kernel.compute[Part::loop];
  kernel.dtype = DType::fp32;
  kernel.useful = useful_flops(op);
  iteration.products = kernel.useful / kernel.grid.iterations();
  const bool unpacks = bits_of(shape.weight_dtype) < bits_of(shape.dtype);
  iteration.vector = unpacks ? iteration.products / product(2, shape.m) : Flops{};
  kernel.block_sync = stack.rows[RowKind::rmsnorm].sync;
  return kernel;
}

}  // namespace tilesim
