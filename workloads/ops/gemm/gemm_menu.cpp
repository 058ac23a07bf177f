#include "workloads/ops/gemm/gemm_menu.hpp"

#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"

namespace tilesim {
namespace {

// A loop of so few iterations is not worth spreading over more cores, by CUTLASS's rule for stream-K.
constexpr Count kShortLoop = 8;
constexpr std::array<Count, 1> kNoCluster{1};

std::vector<Count> doublings(Count from, Count to) {
  std::vector<Count> sizes{from};
  while (sizes.back() < to) sizes.push_back(2 * sizes.back());
  return sizes;
}

std::vector<Count> depths_of(const GemmLibrary& library, DType type) {
  std::vector<Count> depths = library.step_bytes;
  for (Count& depth : depths) depth = std::max<Count>(1, depth * 8 / lane_bits(type));
  return depths;
}

}  // namespace

GemmMenu::GemmMenu(const GemmKernel& gemm, const Mapping& pins)
    : gemm_(gemm),
      shape_(gemm.shape_),
      hardware_(gemm.hardware_),
      library_(gemm.library_),
      pins_(pins),
      tile_k_(sizes_for(depths_of(library_, shape_.dtype), shape_.k, pins.tile_k)),
      fewest_stages_(pins.stages > 0 ? 1
                                     : std::min<Count>(library_.stages, hardware_.core.async_copy ? 3 : 2)) {
  if (const auto& written_for = gemm.stack_.written_for)
    lost_smem_ = written_for->smem - hardware_.smem().capacity;
  if (pins.cluster > 1 && !hardware_.core.multicast) {
    throw InputError("cluster: {} has no multicast, so a cluster can only be 1", hardware_.name);
  }
  if (pins.split > 1 && pins.stream_k.value_or(false))
    throw InputError("split and stream_k exclude each other");
  if (!pins.stream_k.value_or(false))
    splits_ = pins.split > 0 ? std::span(&pins_.split, 1) : std::span(library_.splits);
  for (const Count split : splits_) {
    whole_ = whole_ || split == 1;
    if (split > 1 && (least_split_ == 0 || split < least_split_)) least_split_ = split;
  }
  const auto own = static_cast<std::size_t>(
      std::ranges::lower_bound(library_.row_limits, to_count(gemm.tallest_)) - library_.row_limits.begin());
  if (library_.grouped_tile > 0 && !shape_.groups.empty()) {
    std::vector<Count> widths = library_.tile_n;
    std::erase_if(widths, [&](Count width) { return width > library_.grouped_tile; });
    if (!widths.empty() && list(library_.tile_m, widths, kNoCluster)) return;
  }
  if (library_.row_limits.empty()) {
    if (list(library_.tile_m, library_.tile_n, library_.clusters)) return;
  } else {
    const auto only = [own](std::span<const Count> all) { return all.subspan(own, 1); };
    if (list(only(library_.tile_m), only(library_.tile_n), only(library_.clusters))) return;
    if (list(only(library_.tile_m), only(library_.tile_n), kNoCluster)) return;
  }
  list_smaller_tiles(own);
}

// The sizes on offer, without those that would only add padding to the smallest that covers `extent`.
GemmMenu::Sizes GemmMenu::sizes_for(std::span<const Count> offered, Count extent, Count pin) {
  if (pin > 0) return {pin};
  Sizes sizes(offered.begin(), offered.end());
  if (!std::ranges::is_sorted(offered)) std::sort(sizes.begin(), sizes.end());
  const auto covering = std::lower_bound(sizes.begin(), sizes.end(), extent);
  if (covering != sizes.end()) sizes.erase(covering + 1, sizes.end());
  return sizes;
}

// Returns whether any of them can run.
bool GemmMenu::list(std::span<const Count> heights, std::span<const Count> widths,
                    std::span<const Count> clusters) {
  tile_m_ = sizes_for(heights, to_count(gemm_.tallest_), pins_.tile_m);
  tile_n_ = sizes_for(widths, shape_.n, pins_.tile_n);
  clusters_.assign(clusters.begin(), clusters.end());
  if (pins_.cluster > 0 || !gemm_.specialised() || !hardware_.core.multicast)
    clusters_ = {std::max<Count>(pins_.cluster, 1)};
  largest_cluster_ = std::ranges::max(clusters_);
  Offers found;
  found.reserve(clusters_.size() * tile_k_.size());
  for (std::size_t tile = 0; tile < tiles() && found.empty(); ++tile) offer(tile, found);
  return !found.empty();
}

// None of the library's own fits, so it would be rebuilt with smaller ones, down to one instruction.
void GemmMenu::list_smaller_tiles(std::size_t own) {
  const IssuedTile smallest = issue_tile(hardware_, shape_.dtype, 1, 1, false);
  const Count deepest = std::ranges::max(depths_of(library_, shape_.dtype));
  tile_k_ = sizes_for(doublings(instruction_depth(hardware_, shape_.dtype), deepest), shape_.k, pins_.tile_k);
  fewest_stages_ = 1;
  // Its grid stays and a core runs one block, or a smaller core would gain from a finer cut that the library
  // never makes.
  if (pins_.tile_m == 0 && pins_.tile_n == 0 && !hardware_.core.sequential) {
    const bool fixed = !library_.row_limits.empty();
    block_m_ = fixed ? library_.tile_m[own] : std::ranges::min(library_.tile_m);
    block_n_ = fixed ? library_.tile_n[own] : std::ranges::min(library_.tile_n);
  }
  if (list(doublings(smallest.fixed, 128), doublings(smallest.free, 128), kNoCluster)) return;

  const Mapping last{tile_m_.front(), tile_n_.front(), tile_k_.front(), std::max<Count>(pins_.stages, 1)};
  const GemmKernel::WarpLayout block = gemm_.lay_out_warps(last);
  Footprint footprint = block.footprint;
  footprint.smem += gemm_.stage_bytes(last, block) * as_double(last.stages);
  throw InputError("no tile fits: {} {}", describe(last), explain_misfit(hardware_, footprint));
}

// A sequential core may take several of a batch's products in one iteration.
bool GemmMenu::merges() const { return hardware_.core.sequential && shape_.batch > 1; }

Mapping GemmMenu::tile_at(std::size_t tile) const {
  return {.tile_m = tile_m_[tile / tile_n_.size()], .tile_n = tile_n_[tile % tile_n_.size()]};
}

Bytes GemmMenu::reloaded(double input_loads, double weight_loads) const {
  return gemm_.input_ * std::max(input_loads - 1, 0.0) +
         gemm_.op_.reads[1].bytes * std::max(weight_loads - 1, 0.0);
}

// Splitting pays only while cores would otherwise idle, and each part has a loop to speak of.
bool GemmMenu::worth_splitting(double tiles, Count iterations, Count split, Count resident) const {
  return pins_.split > 0 ||
         (tiles * as_double(split) <= product(4, hardware_.cores, resident) && iterations >= 4 * split);
}

// It leaves out those that the same pipeline already has with fewer resident blocks.
bool GemmMenu::has_split(const Offer& offer, Count split) const {
  if (split == 1) return whole_ && offer.offered_for == 0;
  const auto pays = [&](Count resident) {
    return worth_splitting(offer.tile_rows * offer.tile_cols, static_cast<Count>(offer.outline.iterations),
                           split, resident);
  };
  return pays(offer.resident) && (offer.offered_for == 0 || !pays(offer.offered_for));
}

Count GemmMenu::least_split(const Offer& offer) const {
  const double tiles = offer.tile_rows * offer.tile_cols;
  return worth_splitting(tiles, static_cast<Count>(offer.outline.iterations), least_split_, offer.resident)
             ? least_split_
             : 0;
}

bool GemmMenu::streams(double tiles, Count iterations) const {
  if (pins_.stream_k) return *pins_.stream_k;
  const double waves = tiles / as_double(hardware_.cores);
  const double last_wave = waves - std::floor(waves);
  return library_.stream_k && pins_.split == 0 && waves > 1 && last_wave > 0 && last_wave < 0.5 &&
         iterations > kShortLoop;
}

GemmMenu::Tile GemmMenu::tile(std::size_t index) const {
  const Mapping mapping = tile_at(index);
  const double all_rows = gemm_.row_tiles(mapping.tile_m);
  const double cols = as_double(ceil_div(shape_.n, mapping.tile_n));
  const double tiles = all_rows * cols;
  const double area = product(mapping.tile_m, mapping.tile_n);
  const double depth = as_double(tile_k_.back());
  const bool persistent = gemm_.specialised();
  const Count resident = persistent ? 1 : hardware_.core.blocks;
  Tile work{{.iteration = {.products = {2 * area * depth}},
             .epilogue = {2 * area},
             .resident = resident,
             .persistent = persistent,
             .overlaps_epilogue = persistent,
             .regrouped = merges() || block_m_ > 0,
             .blocks = tiles,
             .iterations = as_double(shape_.k) / depth},
            worth_splitting(tiles, shape_.k, least_split_, resident) ? least_split_ : 0,
            streams(tiles, shape_.k)};
  Outline& outline = work.outline;
  const double rows = all_rows / gemm_.products_;
  if (hardware_.core.sequential) {
    if (tile_k_.back() < shape_.k) outline.reloaded = reloaded(cols, rows);
    return work;
  }
  // A cluster shares one operand or the other.
  const double cluster = as_double(largest_cluster_);
  outline.most_padding = 1 + (cluster - 1) / std::max(1.0, std::min(rows, cols));
  const Bytes input = gemm_.input_element_ * std::min(gemm_.tallest_, as_double(mapping.tile_m));
  const Bytes weights = gemm_.weight_element_ * as_double(std::min(mapping.tile_n, shape_.n));
  outline.iteration_tile = (input + weights - std::max(input, weights) * (cluster > 1 ? 0.5 : 0)) * depth;
  outline.reloaded = std::min(reloaded(cols / cluster, rows), reloaded(cols, rows / cluster));
  return work;
}

std::vector<std::pair<Mapping, Outline>> GemmMenu::all() const {
  Offers offers;
  for (std::size_t tile = 0; tile < tiles(); ++tile) offer(tile, offers);
  std::vector<std::pair<Mapping, Outline>> found;
  for (const Offer& one : offers)
    for_schedules(
        one, [&](Schedule schedule) { found.emplace_back(mapping(one, schedule), outline(one, schedule)); });
  return found;
}

[[gnu::flatten]] void GemmMenu::offer(std::size_t tile, Offers& found) const {
  Mapping mapping = tile_at(tile);
  // A library that looks its kernel up by the size of one product spreads each over the cores, even in a
  // batch.
  if (library_.fewest_tiles > 0 && tile > 0 && ceil_div(shape_.k, tile_k_.front()) > kShortLoop) {
    const double rows = gemm_.row_tiles(mapping.tile_m) / gemm_.products_;
    if (rows * as_double(ceil_div(shape_.n, mapping.tile_n)) < as_double(library_.fewest_tiles)) return;
  }
  if (block_m_ > 0) mapping.resident = 1;
  if (mapping.tile_m < block_m_ || mapping.tile_n < block_n_) {
    mapping.block_m = std::max(block_m_, mapping.tile_m);
    mapping.block_n = std::max(block_n_, mapping.tile_n);
  }
  Pipelines pipelines;
  GemmKernel::WarpLayout block{};
  std::optional<bool> laid_out_in_pairs;
  for (const Count cluster : clusters_) {
    mapping.cluster = cluster;
    // Only cores that share an instruction organise a cluster's blocks differently.
    const bool pairs = hardware_.matrix.paired && cluster > 1;
    if (std::exchange(laid_out_in_pairs, pairs) != pairs) {
      block = gemm_.lay_out_warps(mapping);
      pipelines.clear();
      if (const Count fitting = occupancy(hardware_, block.footprint).blocks) {
        offer_depths(mapping, {block, fitting}, pipelines);
        if (lost_smem_ > Bytes{}) offer_shallower(mapping, {block, fitting}, pipelines);
      }
    }
    if (!pipelines.empty()) offer_cluster(mapping, block, pipelines, found);
  }
}

void GemmMenu::offer_cluster(const Mapping& mapping, const GemmKernel::WarpLayout& block,
                             const Pipelines& pipelines, Offers& found) const {
  const GemmKernel::TileGrid tile_grid = gemm_.cover_with(mapping, block);
  const double along_cluster =
      tile_grid.along_n ? tile_grid.tile_cols : tile_grid.tile_rows / gemm_.products_;
  if (pins_.cluster == 0 && along_cluster < as_double(mapping.cluster)) return;
  const bool sequential = hardware_.core.sequential;
  for (const Offer& pipeline : pipelines) {
    Offer& offer = found.emplace_back(pipeline);
    Outline& outline = offer.outline;
    offer.mapping.cluster = outline.cluster = mapping.cluster;
    outline.blocks = as_double(tile_grid.tiles);
    if (!sequential)
      outline.iteration_tile =
          (tile_grid.input_tile + tile_grid.weight_tile) * as_double(offer.mapping.tile_k);
    if (!sequential || outline.iterations > 1)
      outline.reloaded = reloaded(tile_grid.input_loads, tile_grid.weight_loads);
  }
}

void GemmMenu::offer_depths(Mapping mapping, const Tiling& tiling, Pipelines& found) const {
  // Without asynchronous copies, a load waits in registers, where there is room for one iteration.
  const Count deepest = hardware_.core.async_copy ? library_.stages : std::min<Count>(library_.stages, 2);
  const GemmKernel::WarpLayout& block = tiling.block;
  for (const Count tile_k : tile_k_) {
    mapping.tile_k = tile_k;
    mapping.stages = 0;
    for (Count resident = 1; resident <= std::min(block.most_resident, tiling.fitting); resident *= 2) {
      const auto fit = static_cast<Count>((smem_budget(hardware_, resident) - block.footprint.smem) /
                                          gemm_.stage_bytes(mapping, block));
      const Count stages = pins_.stages > 0 ? pins_.stages : std::min(fit, deepest);
      if (stages > fit || stages < fewest_stages_) continue;
      const bool same = std::exchange(mapping.stages, stages) == stages;
      offer_pipeline(mapping, tiling, resident, same ? resident / 2 : 0, found);
    }
  }
}

// A tile that has lost the SMEM for its pipeline is rebuilt with fewer stages or shorter iterations.
[[gnu::noinline]] void GemmMenu::offer_shallower(Mapping mapping, const Tiling& tiling,
                                                 Pipelines& found) const {
  if (pins_.stages > 0 || pins_.tile_k > 0) return;
  const Bytes room = smem_budget(hardware_, 1) - tiling.block.footprint.smem;
  mapping.tile_k = tile_k_.front();
  const Bytes needed = gemm_.stage_bytes(mapping, tiling.block) * as_double(fewest_stages_);
  if (needed <= room || needed > room + lost_smem_) return;

  mapping.resident = 1;
  const Count least = instruction_depth(hardware_, shape_.dtype);
  for (; mapping.tile_k >= least && mapping.tile_k * 8 >= tile_k_.front(); mapping.tile_k /= 2) {
    mapping.stages =
        std::min(static_cast<Count>(room / gemm_.stage_bytes(mapping, tiling.block)), fewest_stages_);
    if (mapping.stages > 0) offer_pipeline(mapping, tiling, 1, 0, found);
  }
}

Count GemmMenu::choose_raster(const Offer& offer) const {
  const Mapping& mapping = offer.mapping;
  const double cores = as_double(hardware_.cores);
  const double rows = offer.tile_rows / gemm_.products_;
  if (hardware_.core.sequential) {
    // Walking across keeps the input in SMEM, and walking down keeps the weights.
    const auto fetched = [&](Count raster) {
      Mapping walk = mapping;
      walk.raster = raster;
      const auto [input, weights] = gemm_.fetches_in_sequence(walk);
      return input + weights;
    };
    const Count down = to_count(rows);
    return fetched(down) < fetched(1) ? down : 1;
  }
  // Of the cores that share a cache, a square wave touches the least. Some libraries never band their grid.
  if (gemm_.tallest_band() > 0) {
    const double wave = cores / as_double(hardware_.groups());
    return std::min(library_.raster, to_count(std::sqrt(wave * product(offer.resident, mapping.tile_n) /
                                                        as_double(mapping.tile_m))));
  }
  // CUTLASS's persistent kernels then walk the side with fewer tiles first; the others always walk down.
  const bool across = gemm_.specialised() && offer.tile_cols <= rows;
  return across ? std::max(mapping.cluster, static_cast<Count>(cores / offer.tile_cols))
                : to_count(offer.tile_rows);
}

void GemmMenu::offer_pipeline(const Mapping& mapping, const Tiling& tiling, Count resident, Count offered_for,
                              Pipelines& found) const {
  const GemmKernel::WarpLayout& block = tiling.block;
  const Count iterations = ceil_div(shape_.k, mapping.tile_k);
  Offer& offer = found.emplace_back();
  Outline& outline = offer.outline;
  outline.iterations = as_double(iterations);
  offer.mapping = mapping;
  offer.tile_rows = gemm_.row_tiles(mapping.tile_m);
  offer.tile_cols = as_double(ceil_div(shape_.n, mapping.tile_n));
  offer.resident = resident;
  offer.offered_for = offered_for;
  offer.streams = offered_for == 0 && streams(offer.tile_rows * offer.tile_cols, iterations);
  if (!offer.streams && std::ranges::none_of(splits_, [&](Count split) { return has_split(offer, split); }))
    return found.pop_back();

  outline.iteration = gemm_.iteration_work(mapping, block, as_double(shape_.k));
  outline.epilogue = {product(2, mapping.tile_m, mapping.tile_n)};
  outline.buffers = mapping.stages;
  outline.persistent = gemm_.specialised();
  if (!outline.persistent && mapping.resident == 0) {
    const Bytes smem =
        hardware_.core.smem_reserved + gemm_.stage_bytes(mapping, block) * as_double(mapping.stages);
    outline.resident = std::min(tiling.fitting, static_cast<Count>(hardware_.smem().capacity / smem));
  }
  outline.overlaps_epilogue = outline.persistent && block.overlaps_epilogue;
  outline.regrouped = merges() || mapping.block_m > 0;
}

Mapping GemmMenu::mapping(const Offer& offer, Schedule schedule) const {
  Mapping mapping = offer.mapping;
  mapping.raster = pins_.raster > 0 ? pins_.raster : choose_raster(offer);
  mapping.stream_k = schedule == kStreamK;
  mapping.split = schedule == kStreamK ? 1 : schedule;
  return mapping;
}

Outline GemmMenu::outline(const Offer& offer, Schedule schedule) const {
  const bool stream_k = schedule == kStreamK;
  const Count split = stream_k ? 1 : schedule;
  Outline outline = offer.outline;
  const BlockClass grid = gemm_.blocks_of(static_cast<Count>(outline.blocks),
                                          static_cast<Count>(outline.iterations), split, stream_k);
  outline.blocks = as_double(grid.blocks);
  outline.iterations = grid.iterations;
  outline.reduction = gemm_.reduction(split);
  if (stream_k) {
    outline.epilogue *= offer.tile_rows * offer.tile_cols / outline.blocks;
    outline.reduction.serial_loads = stream_k_loads(outline.blocks, hardware_);
  }
  const Bytes partials = outline.reduction.partials;
  outline.stored = (partials ? partials : gemm_.op_.writes[0].bytes) / outline.blocks;
  return outline;
}

}  // namespace tilesim
