// The program of attention with a given mapping. A key tile takes two iterations, one for its keys and one
// for its values, because each has its own buffers: that is how a single stage still loads under its
// products.
#include "workloads/ops/attention/flash.hpp"

#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"
#include "hw_models/kernel/sequential.hpp"
#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/rows/row_kernel.hpp"

namespace tilesim {
namespace {

// Up to this many new tokens a sequence, engines run their decode kernel.
constexpr Count kLongestDecode = 4;
constexpr double kIterationsAVisit = 2;
constexpr EnumArray<FlashKind, Family> kFamilies{
    {Family::prefill, Family::decode, Family::latent_prefill, Family::latent_decode}};

// Vector instructions for each score: scale, running maximum, running sum, narrowing, and the exponential's
// issue.
constexpr double kSoftmaxWork = 4.5;
constexpr double kMaskWork = 3;

bool gathers(const Attention& shape) { return has_form(shape, AttentionPattern::Form::gathered); }

Count packed_heads(const Attention& shape, const FlashLibrary& library, Count longest_query) {
  const bool packs = library.packing == Packing::always || shape.absorbed || gathers(shape) ||
                     (library.packing == Packing::single_token && longest_query == 1);
  return packs ? shape.heads / shape.kv_heads : 1;
}

}  // namespace

FlashKind flash_kind(const Attention& shape) {
  if (shape.latent) return shape.absorbed ? FlashKind::latent_decode : FlashKind::latent_prefill;
  const bool decoding = std::ranges::max(shape.sequences, {}, &Sequences::q_len).q_len <= kLongestDecode;
  return decoding ? FlashKind::decode : FlashKind::prefill;
}

FlashKernel::FlashKernel(const Operator& op, const Hardware& hardware, const Stack& stack, FlashKind kind)
    : op_(op),
      shape_(op.attributes.as<Attention>()),
      hardware_(hardware),
      stack_(stack),
      longest_query_(std::ranges::max(shape_.sequences, {}, &Sequences::q_len).q_len),
      kind_(kind),
      library_(stack.flash[kind_]),
      packed_(packed_heads(shape_, library_, longest_query_)) {
  check_pattern(shape_);
}

bool FlashKernel::has_few_queries() const {
  const Sequences deepest = std::ranges::max(shape_.sequences, {}, &Sequences::kv_len);
  if (kind_ != FlashKind::prefill || library_.keys_outermost || deepest.kv_len <= 2 * deepest.q_len)
    return false;
  const Count tile_m = preferred({}).tile_m;
  double tiles = 0;
  for (const Sequences& equal : shape_.sequences)
    tiles += product(equal.count, shape_.heads / packed_, ceil_div(query_rows(equal), tile_m));
  return longest_query_ * packed_ < tile_m || tiles < as_double(hardware_.cores);
}

bool FlashKernel::specialised() const {
  return hardware_.core.sequential || (library_.specialised && hardware_.core.copy_engine);
}

// FP8 instructions that read SMEM want both operands laid out along the depth, and values are not stored so.
bool FlashKernel::transposes_values() const { return library_.transposes_fp8 && bits_of(shape_.dtype) == 8; }

// Blocks that run at once.
double FlashKernel::slots(const Mapping& mapping) const {
  return product(hardware_.cores, mapping.resident > 0 ? mapping.resident : fitting(mapping));
}

// Blocks that one core can run at once.
Count FlashKernel::fitting(const Mapping& mapping) const {
  const Count blocks = occupancy(hardware_, footprint(mapping)).blocks;
  return specialised() ? std::min<Count>(blocks, 1) : blocks;
}

// Groups of threads that hold query rows, and each read the whole key tile.
double FlashKernel::math_groups(const Mapping& mapping) const {
  const Core& core = hardware_.core;
  if (core.sequential) return 1;
  const Count unit_rows = hardware_.on_matrix_unit(shape_.dtype) ? hardware_.matrix.m : core.warp;
  const Count strips = ceil_div(mapping.tile_m, unit_rows);
  if (issue_group(hardware_, shape_.dtype) > core.warp) return as_double(strips);
  const bool spills = mapping.tile_m * (shape_.v_dim + mapping.tile_n) >
                      core.partitions * core.warp * core.thread_registers * 4 / 5;
  return as_double(std::min(strips, core.partitions * (spills ? 2 : 1)));
}

Footprint FlashKernel::footprint(const Mapping& mapping) const {
  constexpr Count kSoftmaxRegisters = 48;
  const Core& core = hardware_.core;
  const Count all_warps = core.partitions * core.warp;
  const Count group = issue_group(hardware_, shape_.dtype);
  const Bytes smem = element_size(shape_.dtype) * product(mapping.tile_m, shape_.head_dim) +
                     element_size(shape_.kv_dtype) *
                         product(mapping.stages, mapping.tile_n, kv_width(shape_)) /
                         as_double(mapping.cluster);
  const Count accumulators = mapping.tile_m * (shape_.v_dim + mapping.tile_n);
  if (core.sequential) {
    // Scores and sums lie in SMEM too, beside the next block's queries and the last one's output.
    const Bytes waiting = element_size(activation_type(shape_.dtype)) *
                          product(mapping.tile_m, shape_.head_dim + kDoubleBuffered * shape_.v_dim);
    return whole_core(hardware_, smem + kAccumulator * as_double(accumulators) + waiting);
  }
  if (group > core.warp && hardware_.matrix.tensor_memory) {
    // The sums stay in tensor memory, so registers hold only the scores.
    const Count threads = 4 * all_warps;
    return {threads, ceil_div(mapping.tile_m * mapping.tile_n, threads) + kSoftmaxRegisters, smem,
            kAccumulator * as_double(accumulators)};
  }
  Count threads = std::max(all_warps, to_count(math_groups(mapping)) * group);
  // An output too wide for its rows' threads is shared with a second set.
  if (ceil_div(accumulators, threads) + kSoftmaxRegisters / 2 > core.thread_registers) threads *= 2;
  const Count registers = ceil_div(accumulators, threads) + kSoftmaxRegisters / (specialised() ? 2 : 1);
  if (!specialised()) return {threads, registers, smem};
  return {threads + all_warps,
          (threads * registers + all_warps * kSoftmaxRegisters / 2) / (threads + all_warps), smem};
}

void FlashKernel::add_arithmetic(Kernel& kernel, const Visits& visited) const {
  const Mapping& mapping = kernel.mapping;
  const double pair = as_double(mapping.cluster);
  const IssuedTile tile = issue_tile(hardware_, shape_.dtype, mapping.tile_m * mapping.cluster,
                                     mapping.tile_n, library_.swap && mapping.tile_m < hardware_.matrix.m);
  const Count depth = instruction_depth(hardware_, shape_.dtype);
  const double widths = as_double(round_up(shape_.head_dim, depth) + round_up(shape_.v_dim, depth));
  const Bytes element = element_size(shape_.dtype);
  const double scores = product(mapping.tile_m, mapping.tile_n);
  const double outputs = product(mapping.tile_m, shape_.v_dim);
  const double cached = product(mapping.tile_n, shape_.head_dim + shape_.v_dim) * math_groups(mapping) / pair;

  Compute& iteration = kernel.compute[Part::loop];
  iteration.products = Flops{2 * tile.area() / pair * widths} / kIterationsAVisit;
  iteration.vector = Flops{kSoftmaxWork * scores + outputs} / kIterationsAVisit;
  iteration.sfu = Flops{scores} / kIterationsAVisit;
  iteration.smem_reads =
      (element_size(shape_.kv_dtype) * cached + element * product(mapping.tile_m, shape_.head_dim)) /
      kIterationsAVisit;
  iteration.registers =
      product_register_bytes(hardware_, shape_.dtype, iteration.products, iteration.smem_reads);
  if (hardware_.core.sequential) {
    // The scores go out to SMEM, and come back for the softmax.
    iteration.smem_writes = kAccumulator * scores / kIterationsAVisit;
    iteration.smem_reads += iteration.smem_writes;
  }
  kernel.step_sync = array_fill(hardware_, shape_.dtype) + library_.step_sync / kIterationsAVisit;
  if (bits_of(shape_.kv_dtype) < bits_of(shape_.dtype)) {
    // Only the groups that hold real rows widen their own copy of the tile.
    const double used = std::ceil(
        math_groups(mapping) * std::min(1.0, product(longest_query_, packed_) / as_double(mapping.tile_m)));
    iteration.vector += Flops{library_.widening * cached * used / math_groups(mapping)} / kIterationsAVisit;
  }

  Compute& epilogue = kernel.compute[Part::epilogue];
  epilogue.vector =
      Flops{2 * outputs * row_pieces(mapping) + kMaskWork * scores * visited.masked / kernel.grid.blocks()};
  epilogue.smem_reads = epilogue.smem_writes =
      element_size(activation_type(shape_.dtype)) * outputs * row_pieces(mapping);
}

// The blocks of one KV head are launched together. Whichever leads takes the misses and the rest catch up,
// so its keys are fetched about once a wave.
void FlashKernel::add_keys(Kernel& kernel, const Visits& visited) const {
  if (gathers(shape_)) return add_gathered_keys(kernel, visited);
  Use cache = op_.reads[1];
  if (shape_.pattern) {
    // Keys that no query sees are fetched with the rest of their tile.
    double fetched = 0;
    double seen = 0;
    for (const Sequences& each : shape_.sequences) {
      fetched += as_double(each.count) * coverage(shape_, each, 0, each.q_len, kernel.mapping.tile_n).keys;
      seen += product(each.count, visible_keys(shape_, each));
    }
    cache.bytes *= fetched / seen;
  }
  const Bytes key = element_size(shape_.kv_dtype) * as_double(kv_width(shape_));
  double kv_heads = 0;
  for (const Sequences& sequences : shape_.sequences) kv_heads += product(sequences.count, shape_.kv_heads);
  const double places = slots(kernel.mapping);
  const double waves = std::max(1.0, kernel.grid.blocks() / places);
  const double readers = visited.tiles / kv_heads;

  Bytes requested = std::max(key * visited.keys / as_double(kernel.mapping.cluster), cache.bytes);
  if (hardware_.core.sequential &&
      std::ranges::max(shape_.sequences, {}, &Sequences::kv_len).kv_len <= kernel.mapping.tile_n) {
    // With one key tile, the blocks of a KV head find it unchanged in SMEM.
    requested = std::min(requested, cache.bytes * std::max(1.0, places / kv_heads));
  }
  // Each group of cores takes neighbouring blocks, and shares loads only within itself.
  const double running = std::min(places, kernel.grid.blocks());
  const double groups =
      std::max(1.0, std::min(readers, running) / std::max(1.0, running / as_double(hardware_.groups())));
  // Heads that are launched together divide a wave between them.
  const double together = as_double(visited.raster.cols);
  const double in_wave = std::clamp(places / together, 1.0, std::max(readers, 1.0));
  const Bytes again =
      (requested - cache.bytes) * ((1 - 1 / waves) / in_wave * std::min(1.0, readers * together / places));
  const Bytes distance = (op_.reads[0].bytes + op_.writes[0].bytes) / waves +
                         cache.bytes / std::min(std::max(1.0, kv_heads / together), waves);
  kernel.operands.push_back({.tensor = cache.tensor,
                             .tile = requested / kernel.grid.iterations(),
                             .requested = requested,
                             .footprint = cache.bytes,
                             .rereads = {{{again, distance}}},
                             .groups = groups,
                             .panel = Panel::column,
                             .multicast = kernel.mapping.cluster,
                             .slide = shape_.window > 0 ? key * (as_double(kernel.mapping.tile_m) /
                                                                 product(packed_, kernel.raster.band))
                                                        : Bytes{}});
}

// A block reads its query's list, then the keys that it names. Queries choose independently, so the reuse
// distances are spread evenly up to the size of the sequence's cache.
void FlashKernel::add_gathered_keys(Kernel& kernel, const Visits& visited) const {
  const Use& cache = op_.reads[1];
  const Bytes key = element_size(shape_.kv_dtype) * as_double(kv_width(shape_));
  const Bytes requested = std::max(key * visited.keys / as_double(kernel.mapping.cluster), cache.bytes);
  const Bytes again =
      key * product(shape_.sequences[0].count, shape_.sequences[0].kv_len, shape_.kv_heads) - cache.bytes;
  const Bytes pool = key * product(shape_.pattern->pool, shape_.kv_heads);
  kernel.operands.push_back({.tensor = cache.tensor,
                             .tile = requested / kernel.grid.iterations(),
                             .requested = requested,
                             .footprint = cache.bytes,
                             .rereads = {{{std::max(again, Bytes{}), pool / 2, pool / 2}}}});
  Operand& lists = kernel.stream(op_.reads[2].tensor, Part::prologue, false, op_.reads[2].bytes);
  const double readers = visited.tiles / as_double(shape_.sequences[0].count);
  lists.tile *= readers;
  lists.requested *= readers;
}

// The first FlashAttention: a block holds one key tile after another, and for each streams all its head's
// queries past, reading and rewriting their outputs in FP32 as it goes. A head's queries are shared among as
// few blocks as nearly fill the last wave.
Kernel FlashKernel::declare_keys_outermost(const Mapping& mapping) const {
  const Sequences longest = std::ranges::max(shape_.sequences, {}, &Sequences::kv_len);
  Visits visited = visits(mapping);
  const double heads = visited.tiles / as_double(ceil_div(longest.q_len, mapping.tile_m));
  const double passes = visited.grid.iterations() / visited.tiles;
  constexpr double kFullEnough = 0.9;
  const auto fill = [&](double blocks) {
    return blocks / slots(mapping) / std::ceil(blocks / slots(mapping));
  };
  const double most_splits = std::min(30.0, visited.tiles / heads);
  double splits = 1;
  while (splits + 1 <= most_splits && fill(heads * splits) < kFullEnough) ++splits;
  const double blocks = heads * splits;
  Kernel kernel{.name = "flash",
                .family = kFamilies[kind_],
                .dtype = shape_.dtype,
                .mapping = mapping,
                .footprint = footprint(mapping),
                .grid = {{{to_count(blocks), kIterationsAVisit * visited.grid.iterations() / blocks}}},
                .useful = useful_flops(op_),
                .buffers = 2,
                .speed = library_.speed * instruction_share(hardware_, shape_.dtype)};
  visited.masked = 0;
  add_arithmetic(kernel, visited);
  const Bytes distance = compulsory_bytes(op_) * std::min(1.0, slots(mapping) / blocks);
  const auto revisit = [&](const Use& use, bool write, double times) {
    Operand& operand = kernel.stream(use.tensor, Part::loop, write, use.bytes * times);
    operand.footprint = use.bytes;
    operand.rereads[0] = {use.bytes * (times - 1), distance};
    operand.panel = Panel::block;
  };
  revisit(op_.reads[0], false, passes);
  revisit(op_.reads[1], false, splits);
  revisit(op_.writes[0], true, 1 + 2 * 2 * (passes - 1));  // out and back, at twice the width
  return kernel;
}

Kernels FlashKernel::declare(const Mapping& mapping) const {
  if (library_.keys_outermost && !gathers(shape_)) return {declare_keys_outermost(mapping)};
  const Visits visited = visits(mapping);
  Kernel kernel{
      .name = gathers(shape_) ? "gather_flash" : "flash",
      .family = kFamilies[kind_],
      .dtype = shape_.dtype,
      .mapping = mapping,
      .footprint = footprint(mapping),
      .grid = visited.grid,
      .raster = shape_.pattern ? Raster{} : visited.raster,
      .useful = useful_flops(op_),
      .buffers = 2 * mapping.stages - (shape_.absorbed ? 1 : 0),  // a key that is also a value is held longer
      .persistent = specialised(),
      .overlaps_vector = specialised(),
      .speed = library_.speed * instruction_share(hardware_, shape_.dtype)};
  for (BlockClass& kind : kernel.grid.classes) kind.iterations *= kIterationsAVisit;
  if (transposes_values()) {
    // The loader waits for each tile and turns it round before it asks for the next.
    kernel.buffers = mapping.stages;
    kernel.load_delay =
        element_size(shape_.kv_dtype) * product(mapping.tile_n, shape_.v_dim) / library_.transpose_rate;
  }
  add_arithmetic(kernel, visited);
  add_keys(kernel, visited);

  const Use& queries = op_.reads[0];
  const Use& output = op_.writes[0];
  Operand& loaded = kernel.stream(queries.tensor, Part::prologue, false, queries.bytes);
  loaded.tile *= kernel.grid.blocks() / visited.tiles;
  loaded.requested *= kernel.grid.blocks() / visited.tiles;

  Kernels kernels;
  if (library_.planner) {
    const Use lengths{kPartials, Bytes{4 * as_double(shape_.sequences.front().count)}};
    kernels.push_back(declare_rows({RowKind::copy, 1, 1}, {lengths}, {lengths}, hardware_, stack_));
    kernels.back().name = "plan";
  }
  const double elements = output.bytes / element_size(activation_type(shape_.dtype));
  const double partials = visited.split_rows * as_double(shape_.v_dim);
  if (partials > 0) kernel.stream(kPartials, Part::epilogue, true, kAccumulator * partials);
  if (partials > 0 && library_.fused_combine) {
    Operand& fetched = kernel.stream(kPartials, Part::epilogue, false, kAccumulator * partials);
    fetched.rereads[0] = {fetched.footprint, fetched.footprint};
    fetched.footprint = {};
    kernel.serial_loads = 1 + partials / elements / library_.combine_loads *
                                  std::min(1.0, slots(mapping) / kernel.grid.blocks());
  }
  const bool combines = partials > 0 && !library_.fused_combine;
  if (!combines) kernel.stream(output.tensor, Part::epilogue, true, output.bytes);
  if (hardware_.core.sequential && !mapping.stream_k.value_or(false))
    merge_blocks(kernel, shape_.heads / packed_, stack_.window, hardware_);
  kernels.push_back(std::move(kernel));
  if (combines)
    kernels.push_back(declare_reduction(RowKind::add, output, elements, partials / elements,
                                        library_.combine_loads, hardware_, stack_));
  if (combines) kernels.back().name = "combine";
  return kernels;
}

}  // namespace tilesim
