// The mappings that a GEMM library could run on given hardware.
#include <cmath>

#include "workloads/kernels/gemm.hpp"
#include "workloads/kernels/matrix_tile.hpp"

namespace tilesim {
namespace {

// A loop of so few steps is not worth spreading over more cores, by CUTLASS's rule for stream-K.
constexpr Count kShortLoop = 8;

// The sizes on offer, without those that would only add padding to the smallest that covers `extent`.
std::vector<Count> sizes_for(std::vector<Count> offered, Count extent, Count pin) {
  if (pin > 0) return {pin};
  std::ranges::sort(offered);
  const auto covering = std::ranges::lower_bound(offered, extent);
  if (covering != offered.end()) offered.erase(covering + 1, offered.end());
  return offered;
}

std::vector<Count> doublings(Count from, Count to) {
  std::vector<Count> sizes{from};
  while (sizes.back() < to) sizes.push_back(2 * sizes.back());
  return sizes;
}

}  // namespace

Count GemmKernel::choose_raster(const Mapping& mapping, Count resident) const {
  const double cores = product(hardware_.cores);
  const double tile_rows = row_tiles(mapping.tile_m);
  if (hardware_.core.sequential) {
    // Walking across keeps the input in SMEM, and walking down keeps the weights.
    const auto fetched = [&](Count raster) {
      Mapping walk = mapping;
      walk.raster = raster;
      const auto [input, weights] = fetches_in_sequence(walk);
      return input + weights;
    };
    const Count down = to_count(tile_rows / products_);
    return fetched(down) < fetched(1) ? down : 1;
  }
  // Of the cores that share a cache, a square wave touches the least. Some libraries never band their grid.
  constexpr Count kUnbanded = 1024;
  if (library_.raster < kUnbanded) {
    const double wave = cores / product(hardware_.groups());
    return std::min(library_.raster,
                    to_count(std::sqrt(wave * product(resident, mapping.tile_n) / product(mapping.tile_m))));
  }
  // CUTLASS's persistent kernels then walk the side with fewer tiles first; the others always walk down.
  const double tile_cols = product(ceil_div(shape_.n, mapping.tile_n));
  const bool across = specialised() && tile_cols <= tile_rows / products_;
  return across ? std::max(mapping.cluster, static_cast<Count>(cores / tile_cols)) : to_count(tile_rows);
}

// Leaves out those that the same pipeline already has for `offered_for` resident blocks.
void GemmKernel::offer_schedules(Mapping mapping, const Organisation& block, Count resident,
                                 Count offered_for, const Mapping& pins,
                                 std::vector<Candidate>& found) const {
  const double cores = product(hardware_.cores);
  const double tile_rows = row_tiles(mapping.tile_m);
  const double tile_cols = product(ceil_div(shape_.n, mapping.tile_n));
  const double tiles = tile_rows * tile_cols;
  const Count steps = ceil_div(shape_.k, mapping.tile_k);
  const double along_cluster = clusters_along_n(mapping, block) ? tile_cols : tile_rows / products_;
  if (pins.cluster == 0 && along_cluster < product(mapping.cluster)) {
    return;
  }

  mapping.raster = pins.raster > 0 ? pins.raster : choose_raster(mapping, resident);

  const Cycles step =
      std::max({Flops{2 * block.issued_area * product(mapping.tile_k)} / hardware_.product_rate(shape_.dtype),
                block.smem_reads * product(mapping.tile_k) / hardware_.smem().width}) +
      array_fill(hardware_, shape_.dtype) / product(shape_.batch);  // which may share a step
  const auto add = [&](Count split, bool stream_k, double core_steps) {
    mapping.split = split;
    mapping.stream_k = stream_k;
    found.push_back({mapping, step * core_steps / hardware_.clock});
  };

  if (!pins.stream_k.value_or(false)) {
    for (const Count split : pins.split > 0 ? std::span(&pins.split, 1) : std::span(library_.splits)) {
      // Splitting pays only while cores would otherwise idle, and each part has a loop to speak of.
      const auto useful = [&](Count blocks) {
        return blocks > 0 && (split == 1 || pins.split > 0 ||
                              (tiles * product(split) <= 4 * cores * product(blocks) && steps >= 4 * split));
      };
      if (useful(resident) && !useful(offered_for))
        add(split, false, std::ceil(tiles * product(split) / cores) * product(ceil_div(steps, split)));
    }
  }
  const double last_wave = std::fmod(tiles, cores) / cores;
  const bool worth_streaming = library_.stream_k && pins.split == 0 && tiles > cores && last_wave > 0 &&
                               last_wave < 0.5 && steps > kShortLoop;
  if (offered_for == 0 && pins.stream_k.value_or(worth_streaming))
    add(1, true, tiles * product(steps) / cores);
}

// A tile that has lost the SMEM for its pipeline is rebuilt with fewer stages or shorter steps.
void GemmKernel::offer_shallower(Mapping mapping, const Organisation& block, const Menu& menu,
                                 const Mapping& pins, std::vector<Candidate>& found) const {
  if (!stack_.written_for || pins.stages > 0 || pins.tile_k > 0) return;
  const Bytes lost = stack_.written_for->smem - hardware_.smem().capacity;
  const Bytes room = smem_budget(hardware_, 1) - block.footprint.smem;
  mapping.tile_k = menu.tile_k.front();
  const Bytes needed = stage_bytes(mapping, block) * product(menu.fewest_stages);
  if (needed <= room || needed > room + lost) return;

  mapping.resident = 1;
  const Count least = instruction_depth(hardware_, shape_.dtype);
  for (; mapping.tile_k >= least && mapping.tile_k * 8 >= menu.tile_k.front(); mapping.tile_k /= 2) {
    mapping.stages = std::min(static_cast<Count>(room / stage_bytes(mapping, block)), menu.fewest_stages);
    if (mapping.stages > 0) offer_schedules(mapping, block, 1, 0, pins, found);
  }
}

void GemmKernel::offer(const Menu& menu, const Mapping& pins, std::vector<Candidate>& found) const {
  // Without asynchronous copies, a load waits in registers, where there is room for one step.
  const Count deepest = hardware_.core.async_copy ? library_.stages : std::min<Count>(library_.stages, 2);
  // A library that looks its kernel up by the size of one product spreads each over the cores, even in a
  // batch.
  const bool spreads = ceil_div(shape_.k, menu.tile_k.front()) > kShortLoop;
  for (const Count tile_m : menu.tile_m) {
    for (const Count tile_n : menu.tile_n) {
      const bool smallest = tile_m == menu.tile_m.front() && tile_n == menu.tile_n.front();
      const double tiles = row_tiles(tile_m) / products_ * product(ceil_div(shape_.n, tile_n));
      if (spreads && tiles < product(library_.fewest_tiles) && !smallest) continue;
      for (const Count cluster : menu.clusters) {
        Mapping mapping{.tile_m = tile_m, .tile_n = tile_n, .cluster = cluster};
        const Organisation block = organise(mapping);
        const Count most_resident =
            std::min(block.most_resident, occupancy(hardware_, block.footprint).blocks);
        for (const Count tile_k : menu.tile_k) {
          mapping.tile_k = tile_k;
          mapping.stages = 0;
          for (Count resident = 1; resident <= most_resident; resident *= 2) {
            const auto fit = static_cast<Count>((smem_budget(hardware_, resident) - block.footprint.smem) /
                                                stage_bytes(mapping, block));
            const Count stages = pins.stages > 0 ? pins.stages : std::min(fit, deepest);
            if (stages > fit || stages < menu.fewest_stages) continue;
            const bool same = std::exchange(mapping.stages, stages) == stages;
            offer_schedules(mapping, block, resident, same ? resident / 2 : 0, pins, found);
          }
        }
        if (most_resident > 0) offer_shallower(mapping, block, menu, pins, found);
      }
    }
  }
}

std::vector<GemmKernel::Candidate> GemmKernel::candidates(const Mapping& pins) const {
  if (pins.cluster > 1 && !hardware_.core.multicast) {
    throw InputError("cluster: {} has no multicast, so a cluster can only be 1", hardware_.name);
  }
  if (pins.split > 1 && pins.stream_k.value_or(false))
    throw InputError("split and stream_k exclude each other");
  const Count tallest = to_count(std::ranges::max(groups_, {}, &ExpertLoad::tokens).tokens);
  std::vector<Count> depths;
  for (const Count bytes : library_.step_bytes)
    depths.push_back(std::max<Count>(1, bytes * 8 / bits_of(shape_.dtype)));
  const bool multicast = specialised() && hardware_.core.multicast;
  const auto menu_of = [&](const std::vector<Count>& heights, const std::vector<Count>& widths,
                           std::vector<Count> clusters, Count stages) {
    if (pins.cluster > 0 || !multicast) clusters = {std::max<Count>(pins.cluster, 1)};
    return Menu{sizes_for(heights, tallest, pins.tile_m), sizes_for(widths, shape_.n, pins.tile_n),
                sizes_for(depths, shape_.k, pins.tile_k), clusters, pins.stages > 0 ? 1 : stages};
  };

  std::vector<Candidate> found;
  const Count fewest_stages = std::min<Count>(library_.stages, hardware_.core.async_copy ? 3 : 2);
  const auto tile = static_cast<std::size_t>(std::ranges::lower_bound(library_.row_limits, tallest) -
                                             library_.row_limits.begin());
  if (library_.row_limits.empty()) {
    offer(menu_of(library_.tile_m, library_.tile_n, library_.clusters, fewest_stages), pins, found);
  } else {
    for (const Count cluster : {library_.clusters[tile], Count{1}}) {
      if (found.empty())
        offer(menu_of({library_.tile_m[tile]}, {library_.tile_n[tile]}, {cluster}, fewest_stages), pins,
              found);
    }
  }
  if (!found.empty()) return found;

  // None of the library's own fits, so it would be rebuilt with smaller ones, down to one instruction.
  const IssuedTile smallest = issue_tile(hardware_, shape_.dtype, 1, 1, false);
  depths = doublings(instruction_depth(hardware_, shape_.dtype), std::ranges::max(depths));
  const Menu small = menu_of(doublings(smallest.fixed, 128), doublings(smallest.free, 128), {1}, 1);
  offer(small, pins, found);
  // Its grid stays and a core runs one block, or a smaller core would gain from a finer cut that the library
  // never makes.
  if (pins.tile_m == 0 && pins.tile_n == 0 && !hardware_.core.sequential) {
    const bool fixed = !library_.row_limits.empty();
    const Count block_m = fixed ? library_.tile_m[tile] : std::ranges::min(library_.tile_m);
    const Count block_n = fixed ? library_.tile_n[tile] : std::ranges::min(library_.tile_n);
    for (Candidate& candidate : found) {
      Mapping& mapping = candidate.mapping;
      mapping.resident = 1;
      if (mapping.tile_m >= block_m && mapping.tile_n >= block_n) continue;
      mapping.block_m = std::max(block_m, mapping.tile_m);
      mapping.block_n = std::max(block_n, mapping.tile_n);
    }
  }
  if (!found.empty()) return found;

  const Mapping last{small.tile_m.front(), small.tile_n.front(), small.tile_k.front(),
                     std::max<Count>(pins.stages, 1)};
  const Organisation block = organise(last);
  Footprint footprint = block.footprint;
  footprint.smem += stage_bytes(last, block) * product(last.stages);
  throw InputError("no tile fits: {} {}", describe(last), explain_misfit(hardware_, footprint));
}

}  // namespace tilesim
