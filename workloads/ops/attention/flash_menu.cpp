// The mappings that an attention library could run on given hardware.
#include <utility>

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/attention/flash.hpp"

namespace tilesim {
namespace {

// A side of a tile, cut to the `extent` that it must cover, and its halves down to `least`.
SmallVector<Count, 8> halves(Count side, Count extent, Count least, Count pin) {
  if (pin > 0) return {pin};
  SmallVector<Count, 8> sizes{std::min(side, extent)};
  for (side /= 2; side >= least; side /= 2) {
    if (side < extent) sizes.push_back(side);
  }
  return sizes;
}

// A block that covers the tile of `whole` with smaller ones. The grid stays and a core runs one block, or a
// smaller core would gain from a finer cut that the library never makes.
Mapping piece_of(const Mapping& whole, Count tile_m, Count tile_n, Count stages) {
  Mapping piece = whole;
  piece.stages = stages;
  piece.resident = 1;
  if (tile_m == whole.tile_m && tile_n == whole.tile_n) return piece;
  piece.block_m = std::exchange(piece.tile_m, tile_m);
  piece.block_n = std::exchange(piece.tile_n, tile_n);
  return piece;
}

bool contains_tile(const Mapping& outer, const Mapping& inner) {
  return outer.tile_m >= inner.tile_m && outer.tile_n >= inner.tile_n && outer.stages >= inner.stages;
}

}  // namespace

Mapping FlashKernel::preferred(const Mapping& pins) const {
  if (pins.tile_k > 0 || pins.cluster > 1 || pins.raster > 0 || pins.stream_k.value_or(false)) {
    throw InputError("attention's mapping has only tile_m, tile_n, stages and split");
  }
  const auto size = std::min<std::size_t>(
      std::ranges::lower_bound(kHeadSizes, shape_.v_dim) - kHeadSizes.begin(), kHeadSizes.size() - 1);
  const bool narrow = bits_of(shape_.dtype) <= 8 && !library_.tile_n_fp8.empty();
  Mapping mapping{.tile_m = library_.tile_m[size],
                  .tile_n = (narrow ? library_.tile_n_fp8 : library_.tile_n)[size],
                  .stages = library_.stages,
                  .cluster = 1};
  for (const Count tile_m : library_.short_tiles) {
    const bool stretches =
        tile_m == library_.short_tiles.back() && longest_query_ * packed_ <= library_.short_rows;
    if ((tile_m >= longest_query_ * packed_ || stretches) && !transposes_values())
      mapping.tile_m = std::min(mapping.tile_m, tile_m);
  }
  if (bits_of(shape_.kv_dtype) < bits_of(shape_.dtype) &&
      library_.narrow_kv_tile >= longest_query_ * packed_) {
    mapping.tile_m = std::min(mapping.tile_m, library_.narrow_kv_tile);
  }
  if (pins.tile_m > 0) mapping.tile_m = pins.tile_m;
  if (pins.tile_n > 0) mapping.tile_n = pins.tile_n;
  if (pins.stages > 0) mapping.stages = pins.stages;
  if (library_.paired && hardware_.matrix.paired && pins.cluster == 0 &&
      longest_query_ * packed_ > mapping.tile_m)
    mapping.cluster = 2;
  return mapping;
}

Mapping FlashKernel::shrunk_to_fit(const Mapping& pins) const {
  Mapping mapping = preferred(pins);
  const IssuedTile smallest = issue_tile(hardware_, shape_.dtype, 1, 1, false);
  const auto halve = [](Count& side, Count least, Count pin) {
    if (pin > 0 || side <= least) return false;
    side = round_up(side / 2, least);
    return true;
  };
  // Last of all, a tile takes fewer rows than an instruction has, and is padded.
  constexpr Count kFewestRows = 16;
  while (occupancy(hardware_, footprint(mapping)).blocks == 0) {
    const bool keys_first = mapping.tile_n * mapping.stages > mapping.tile_m;
    const bool shrunk = (mapping.stages > 2 && halve(mapping.stages, 1, pins.stages)) ||
                        (keys_first && halve(mapping.tile_n, smallest.free, pins.tile_n)) ||
                        halve(mapping.tile_m, smallest.fixed, pins.tile_m) ||
                        halve(mapping.tile_n, smallest.free, pins.tile_n) ||
                        halve(mapping.stages, 1, pins.stages) ||
                        halve(mapping.tile_m, kFewestRows, pins.tile_m);
    if (!shrunk)
      throw InputError("no tile fits: {} {}", describe(mapping),
                       explain_misfit(hardware_, footprint(mapping)));
  }
  mapping.split = pins.split > 0 ? pins.split : choose_split(mapping);
  mapping.stream_k = pins.split == 0 && library_.split == SplitRule::even_shares;
  return mapping;
}

// A launch can always put fewer blocks on a core, which may fill the last wave better or spare the caches.
void FlashKernel::offer_fewer_resident(Mapping mapping, std::vector<Mapping>& found) const {
  const Count most = mapping.resident > 0 ? mapping.resident : fitting(mapping);
  if (most == 1 || library_.keys_outermost) return;
  const Count used = std::min(most, to_count(visits(mapping).grid.blocks() / as_double(hardware_.cores)));
  for (const Count resident : residencies(used - 1)) {
    mapping.resident = resident;
    found.push_back(mapping);
  }
}

// A tuner tries the library's tile and its halves. Large tiles spread the fixed cost of an iteration; small
// ones waste less on padding and under the mask, and leave room for more blocks.
std::vector<Mapping> FlashKernel::tuned_candidates(const Mapping& pins) const {
  constexpr double kMostBlocksACore = 8;
  const Mapping largest = preferred(pins);
  const IssuedTile smallest = issue_tile(hardware_, shape_.dtype, 1, 1, false);
  const Count keys = std::ranges::max(shape_.sequences, {}, &Sequences::kv_len).kv_len;
  const Count rows = round_up(longest_query_ * packed_, hardware_.matrix.m);
  std::vector<Mapping> found;
  const auto offer = [&](const Mapping& mapping) {
    found.push_back(mapping);
    offer_fewer_resident(mapping, found);
  };
  for (const Count tile_m : halves(largest.tile_m, rows, smallest.fixed, pins.tile_m)) {
    for (const Count tile_n :
         halves(largest.tile_n, round_up(keys, smallest.free), smallest.free, pins.tile_n)) {
      Mapping mapping = largest;
      mapping.tile_m = tile_m;
      mapping.tile_n = tile_n;
      mapping.split = std::max<Count>(pins.split, 1);
      mapping.stream_k = false;
      if (fitting(mapping) == 0) continue;
      offer(mapping);
      if (pins.split > 0 || library_.split == SplitRule::none) continue;
      const double most =
          std::min({as_double(kMostSplits), as_double(keys / std::max(library_.split_keys, tile_n)),
                    kMostBlocksACore * as_double(hardware_.cores) / visits(mapping).tiles});
      for (mapping.split = 2; as_double(mapping.split) <= most; mapping.split *= 2) offer(mapping);
    }
  }
  if (found.empty()) found.push_back(shrunk_to_fit(pins));
  return found;
}

// What a roomier core allows: more blocks, a deeper pipeline, a larger tile. A variant that the original core
// had room for is one that the library turned down.
void FlashKernel::offer_larger(const FlashKernel& original, const Mapping& published, const Mapping& pins,
                               std::vector<Mapping>& found) const {
  const auto offer = [&](Mapping mapping, Count resident) {
    mapping.resident = resident;
    if (fitting(mapping) < resident || original.fitting(mapping) >= resident) return;
    mapping.split = pins.split > 0 ? pins.split : choose_split(mapping);
    found.push_back(mapping);
  };
  for (const Count resident : residencies(fitting(published))) offer(published, resident);

  const Count keys = std::ranges::max(shape_.sequences, {}, &Sequences::kv_len).kv_len;
  const bool taller = longest_query_ * packed_ > published.tile_m * published.cluster;
  for (const auto& [rows, columns, stages] : {std::array{1, 1, 2}, {1, 2, 1}, {2, 1, 1}}) {
    if ((rows > 1 && !taller) || (columns > 1 && keys <= published.tile_n)) continue;
    Mapping larger = published;
    larger.tile_m *= rows;
    larger.tile_n *= columns;
    larger.stages *= stages;
    offer(larger, published.resident);
  }
}

// The largest parts of the published tile that fit.
void FlashKernel::offer_pieces(const Mapping& published, std::vector<Mapping>& found) const {
  const IssuedTile smallest = issue_tile(hardware_, shape_.dtype, 1, 1, false);
  const auto halved = [](Count side, Count least) { return side > least ? round_up(side / 2, least) : 0; };
  Mapping piece = published;
  for (piece.stages = published.stages; piece.stages > 0; piece.stages = halved(piece.stages, 1)) {
    for (piece.tile_m = published.tile_m; piece.tile_m > 0;
         piece.tile_m = halved(piece.tile_m, smallest.fixed)) {
      piece.tile_n = published.tile_n;
      while (piece.tile_n > 0 && fitting(piece) == 0) piece.tile_n = halved(piece.tile_n, smallest.free);
      const auto larger = [&](const Mapping& other) { return contains_tile(other, piece); };
      if (piece.tile_n > 0 && std::ranges::none_of(found, larger))
        found.push_back(piece_of(published, piece.tile_m, piece.tile_n, piece.stages));
    }
  }
}

// A library's rules suit the core that they were written for. On another, they are applied as they would be
// there, and the kernel is rebuilt for the room that there is.
std::vector<Mapping> FlashKernel::refitted(const FlashKernel& original, const Mapping& pins) const {
  Mapping published;
  try {
    published = original.shrunk_to_fit(pins);
  } catch (const InputError&) {
    return {};  // only this core has room for so wide a head
  }
  published.resident = original.fitting(published);
  std::vector<Mapping> found;
  if (const Count resident = std::min(fitting(published), published.resident); resident > 0) {
    found.emplace_back(published).resident = resident;
    offer_larger(original, published, pins, found);
    // A block that has lost its neighbours has nothing to hide its first load under, so a shorter one may
    // pay.
    const Count least = issue_tile(hardware_, shape_.dtype, 1, 1, false).free;
    if (resident < published.resident && published.tile_n > least)
      found.push_back(
          piece_of(published, published.tile_m, round_up(published.tile_n / 2, least), published.stages));
  } else {
    offer_pieces(published, found);
  }
  return found;
}

std::vector<Mapping> FlashKernel::candidates(const Mapping& pins) const {
  if (library_.tuned) return tuned_candidates(pins);
  const bool pinned = pins.tile_m > 0 || pins.tile_n > 0 || pins.stages > 0;
  std::vector<Mapping> found;
  if (stack_.written_for && *stack_.written_for != room_of(hardware_) && !pinned &&
      !library_.keys_outermost) {
    const Hardware original = with_room(hardware_, *stack_.written_for);
    found = refitted(FlashKernel(op_, original, stack_, kind_), pins);
  }
  if (found.empty()) found.push_back(shrunk_to_fit(pins));
  if (!pinned) offer_fewer_resident(found.front(), found);
  return found;
}

}  // namespace tilesim
