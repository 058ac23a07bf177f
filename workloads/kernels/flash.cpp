// The program of attention with a given mapping. A key tile takes two steps, one for its keys and one for its
// values, because each has its own buffers: that is how a single stage still loads under its products.
#include "workloads/kernels/flash.hpp"

#include <cmath>

#include "workloads/kernels/matrix_tile.hpp"
#include "workloads/kernels/rows.hpp"

namespace tilesim {
namespace {

// Up to this many new tokens a sequence, engines run their decode kernel.
constexpr Count kLongestDecode = 4;

// Vector instructions for each score: scale, running maximum, running sum, narrowing, and the exponential's
// issue.
constexpr double kSoftmaxWork = 4.5;
constexpr double kMaskWork = 3;
// And for each cached element that is wider in the products than in memory.
constexpr double kWideningWork = 1.5;

Count packed_heads(const Attention& shape, const FlashLibrary& library, Count longest_query) {
  const bool packs = library.packing == Packing::always || shape.absorbed ||
                     (library.packing == Packing::single_token && longest_query == 1);
  return packs ? shape.heads / shape.kv_heads : 1;
}

}  // namespace

FlashKernel::FlashKernel(const Operator& op, const Hardware& hardware, const Stack& stack)
    : op_(op),
      shape_(std::get<Attention>(op.shape)),
      hardware_(hardware),
      stack_(stack),
      longest_query_(std::ranges::max(shape_.sequences, {}, &Sequences::q_len).q_len),
      decoding_(longest_query_ <= kLongestDecode),
      library_(decoding_ ? stack.decode : stack.prefill),
      packed_(packed_heads(shape_, library_, longest_query_)) {}

bool FlashKernel::specialised() const { return library_.specialised && hardware_.core.copy_engine; }

// Groups of threads that hold query rows, and each read the whole key tile.
double FlashKernel::math_groups(const Mapping& mapping) const {
  const Core& core = hardware_.core;
  const Count unit_rows = hardware_.on_matrix_unit(shape_.dtype) ? hardware_.matrix.m : core.warp;
  const Count strips = ceil_div(mapping.tile_m, unit_rows);
  if (issue_group(hardware_, shape_.dtype) > core.warp) return product(strips);
  const bool spills = mapping.tile_m * (shape_.v_dim + mapping.tile_n) >
                      core.partitions * core.warp * core.thread_registers * 4 / 5;
  return product(std::min(strips, core.partitions * (spills ? 2 : 1)));
}

Footprint FlashKernel::footprint(const Mapping& mapping) const {
  constexpr Count kSoftmaxRegisters = 48;
  const Core& core = hardware_.core;
  const Count whole_core = core.partitions * core.warp;
  const Count group = issue_group(hardware_, shape_.dtype);
  const Bytes smem =
      element_size(shape_.dtype) * product(mapping.tile_m, shape_.head_dim) +
      element_size(shape_.kv_dtype) * product(mapping.stages, mapping.tile_n, kv_width(shape_));
  const Count accumulators = mapping.tile_m * (shape_.v_dim + mapping.tile_n);
  if (group > core.warp && hardware_.matrix.tensor_memory) {
    return {4 * whole_core, core.thread_registers / 2, smem, kAccumulator * product(accumulators)};
  }
  Count threads = std::max(whole_core, to_count(math_groups(mapping)) * group);
  // An output too wide for its rows' threads is shared with a second set.
  if (ceil_div(accumulators, threads) + kSoftmaxRegisters / 2 > core.thread_registers) threads *= 2;
  const Count registers = ceil_div(accumulators, threads) + kSoftmaxRegisters / (specialised() ? 2 : 1);
  if (!specialised()) return {threads, registers, smem};
  return {threads + whole_core,
          (threads * registers + whole_core * kSoftmaxRegisters / 2) / (threads + whole_core), smem};
}

void FlashKernel::add_arithmetic(Kernel& kernel, const Visits& visited) const {
  const Mapping& mapping = kernel.mapping;
  const double steps_a_visit = shape_.absorbed ? 1 : 2;
  const IssuedTile tile = issue_tile(hardware_, shape_.dtype, mapping.tile_m, mapping.tile_n,
                                     library_.swap && mapping.tile_m < hardware_.matrix.m);
  const Count depth = instruction_depth(hardware_, shape_.dtype);
  const double widths = product(round_up(shape_.head_dim, depth) + round_up(shape_.v_dim, depth));
  const Bytes element = element_size(shape_.dtype);
  const double scores = product(mapping.tile_m, mapping.tile_n);
  const double outputs = product(mapping.tile_m, shape_.v_dim);
  const double cached = product(mapping.tile_n, shape_.head_dim + shape_.v_dim) * math_groups(mapping);

  Compute& step = kernel.compute[Part::loop];
  step.products = Flops{2 * tile.area() * widths} / steps_a_visit;
  step.vector = Flops{kSoftmaxWork * scores + outputs} / steps_a_visit;
  step.sfu = Flops{scores} / steps_a_visit;
  step.smem_reads =
      (element_size(shape_.kv_dtype) * cached + element * product(mapping.tile_m, shape_.head_dim)) /
      steps_a_visit;
  step.registers = product_register_bytes(hardware_, shape_.dtype, step.products, step.smem_reads);
  if (bits_of(shape_.kv_dtype) < bits_of(shape_.dtype))
    step.vector += Flops{kWideningWork * cached} / steps_a_visit;

  Compute& epilogue = kernel.compute[Part::epilogue];
  epilogue.vector = Flops{2 * outputs + kMaskWork * scores * visited.masked / kernel.grid.blocks()};
  epilogue.smem_reads = epilogue.smem_writes = element_size(activation_type(shape_.dtype)) * outputs;
}

// The blocks of one KV head are launched together. Whichever leads takes the misses and the rest catch up,
// so its keys are fetched about once a wave.
void FlashKernel::add_keys(Kernel& kernel, const Visits& visited) const {
  const Use& cache = op_.reads[1];
  const Bytes key = element_size(shape_.kv_dtype) * product(kv_width(shape_));
  double kv_heads = 0;
  for (const Sequences& sequences : shape_.sequences) kv_heads += product(sequences.count, shape_.kv_heads);
  const double lanes = product(hardware_.cores, occupancy(hardware_, kernel.footprint).blocks);
  const double waves = std::max(1.0, kernel.grid.blocks() / lanes);
  const double readers = visited.tiles / kv_heads;

  const Bytes requested = std::max(key * visited.keys, cache.bytes);
  const Bytes again = (requested - cache.bytes) * std::min(1.0, (1 - 1 / waves) / std::min(readers, lanes) *
                                                                    std::min(1.0, readers / lanes));
  const Bytes distance =
      (op_.reads[0].bytes + op_.writes[0].bytes) / waves + cache.bytes / std::min(kv_heads, waves);
  kernel.operands.push_back({.tensor = cache.tensor,
                             .tile = requested / kernel.grid.steps(),
                             .requested = requested,
                             .footprint = cache.bytes,
                             .rereads = {{{again, distance}}}});
}

Kernels FlashKernel::declare(const Mapping& mapping) const {
  const Visits visited = visits(mapping);
  const Count steps_a_visit = shape_.absorbed ? 1 : 2;
  Kernel kernel{.name = decoding_ ? "flash_decode" : "flash_attention",
                .family = decoding_ ? Family::decode : Family::prefill,
                .dtype = shape_.dtype,
                .mapping = mapping,
                .footprint = footprint(mapping),
                .grid = visited.grid,
                .useful = useful_flops(op_.shape),
                .buffers = steps_a_visit * mapping.stages,
                .persistent = specialised(),
                .overlaps_vector = specialised(),
                .speed = library_.speed};
  for (BlockClass& kind : kernel.grid.classes) kind.steps *= product(steps_a_visit);
  add_arithmetic(kernel, visited);
  add_keys(kernel, visited);

  const Use& queries = op_.reads[0];
  const Use& output = op_.writes[0];
  Operand& loaded = kernel.stream(queries.tensor, Part::prologue, false, queries.bytes);
  loaded.tile *= kernel.grid.blocks() / visited.tiles;
  loaded.requested *= kernel.grid.blocks() / visited.tiles;

  Kernels kernels;
  if (library_.planner) {
    const Use lengths{kPartials, Bytes{4 * product(shape_.sequences.front().count)}};
    kernels.push_back(declare_rows({RowKind::copy, 1, 1}, {&lengths, 1}, {&lengths, 1}, hardware_, stack_));
    kernels.back().name = "plan";
  }
  const double elements = output.bytes / element_size(activation_type(shape_.dtype));
  const double partials = visited.split_rows * product(shape_.v_dim);
  if (partials > 0) kernel.stream(kPartials, Part::epilogue, true, kAccumulator * partials);
  if (partials > 0 && library_.fused_combine) {
    Operand& fetched = kernel.stream(kPartials, Part::epilogue, false, kAccumulator * partials);
    fetched.rereads[0] = {fetched.footprint, fetched.footprint};
    fetched.footprint = {};
    kernel.serial_loads = 2;
  }
  const bool combines = partials > 0 && !library_.fused_combine;
  if (!combines) kernel.stream(output.tensor, Part::epilogue, true, output.bytes);
  kernels.push_back(std::move(kernel));
  if (combines)
    kernels.push_back(declare_reduction("combine", output, elements, partials / elements, hardware_, stack_));
  return kernels;
}

}  // namespace tilesim
