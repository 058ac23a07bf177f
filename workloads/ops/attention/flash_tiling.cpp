// How attention libraries cut their work: splits, and the key tiles that each query tile visits.
#include <cmath>
#include <numbers>
#include <utility>

#include "workloads/ops/attention/flash.hpp"
#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {
namespace {

// Neighbouring query tiles are classed together beyond this many, so that cost does not grow with length.
constexpr Count kMostClasses = 48;

// FlashAttention's rule: the fewest splits that fill their last wave nearly as well as any would.
Count split_for_full_waves(double tiles, double slots, Count key_tiles, Count most_splits) {
  if (tiles >= 0.8 * slots) return 1;
  const Count most = std::min({most_splits, to_count(slots), key_tiles});
  const auto efficiency = [&](Count splits) {
    const bool shortens = splits == 1 || ceil_div(key_tiles, splits) < ceil_div(key_tiles, splits - 1);
    const double waves = tiles * as_double(splits) / slots;
    return shortens ? waves / std::ceil(waves) : 0;
  };
  double best = 0;
  for (Count splits = 1; splits <= most; ++splits) best = std::max(best, efficiency(splits));
  Count splits = 1;
  while (efficiency(splits) < 0.85 * best) ++splits;
  return splits;
}

// The keys from the first that a query tile's first token sees to the last that its last token sees.
struct KeyRange {
  Count first;
  Count end;
};

KeyRange keys_of(const Attention& shape, const Sequences& sequences, Count first_token, Count end_token) {
  const Count cached = sequences.kv_len - sequences.q_len;
  const Count end = shape.causal ? cached + end_token : sequences.kv_len;
  if (shape.window == 0) return {0, end};
  if (shape.causal) return {std::max<Count>(0, cached + first_token + 1 - shape.window), end};
  return {0, std::min(end, shape.window + end_token - first_token - 1)};
}

// The mean over query tiles `from` to `to` - 1. Lists can hold anything, so every one counts. A formula's
// tiles change slowly, and a few stand for them, unevenly spaced so as not to keep step with its period.
Coverage mean_coverage(const Attention& shape, const Sequences& sequences, const Mapping& mapping,
                       Count packed, Count from, Count to) {
  constexpr Count kSamples = 32;
  const Count samples = std::min(to - from, std::max<Count>(kSamples, std::ssize(shape.pattern->key_blocks)));
  Coverage sum;
  for (Count sample = 0; sample < samples; ++sample) {
    const Count low = from + (to - from) * sample / samples;
    const Count width = from + (to - from) * (sample + 1) / samples - low;
    const Count tile =
        low + static_cast<Count>(as_double(width) * std::fmod(as_double(sample) * std::numbers::phi, 1));
    const Coverage one =
        coverage(shape, sequences, tile * mapping.tile_m / packed,
                 std::min(sequences.q_len, ceil_div((tile + 1) * mapping.tile_m, packed)), mapping.tile_n);
    sum.tiles += one.tiles * as_double(width);
    sum.keys += one.keys * as_double(width);
    sum.masked += one.masked * as_double(width);
  }
  const double tiles = as_double(to - from);
  return {sum.tiles / tiles, sum.keys / tiles, sum.masked / tiles};
}

}  // namespace

// The keys in the tiles that a pattern's last query tile visits, which is what a split divides.
Count FlashKernel::keys_walked(const Sequences& sequences, const Mapping& mapping) const {
  const Count first = std::max<Count>(0, sequences.q_len - ceil_div(mapping.tile_m, packed_));
  const double tiles = coverage(shape_, sequences, first, sequences.q_len, mapping.tile_n).tiles;
  return std::min(sequences.kv_len, to_count(tiles) * mapping.tile_n);
}

// How often a block passes over its keys, once for each tile of its rows.
double FlashKernel::row_pieces(const Mapping& mapping) const {
  if (mapping.block_m == 0) return 1;
  return as_double(ceil_div(mapping.block_m, mapping.tile_m));
}

FlashKernel::Visits FlashKernel::visits_in_pieces(const Mapping& mapping) const {
  Mapping whole = mapping;
  whole.tile_m = std::exchange(whole.block_m, 0);
  whole.tile_n = std::exchange(whole.block_n, 0);
  Visits visited = visits(whole);
  visited.raster = {};
  const double pieces = row_pieces(mapping) * as_double(ceil_div(mapping.block_n, mapping.tile_n));
  for (BlockClass& kind : visited.grid.classes) kind.iterations *= pieces;
  visited.masked *= pieces;
  // Padding is multiplied like the rest, but nothing is fetched for it.
  visited.keys *=
      std::min(row_pieces(mapping), as_double(ceil_div(longest_query_ * packed_, mapping.tile_m)));
  return visited;
}

// Of a batch of equal sequences, the KV heads whose tiles are put in order of length together. As in
// FlashAttention-3, they are as many as L2 holds, here with room left for copies and for the queries and
// output.
Count FlashKernel::heads_together() const {
  constexpr double kShareOfCache = 1.0 / 3;
  constexpr double kMost = 256;
  const Count heads = shape_.sequences.front().count * shape_.kv_heads;
  const double fitting =
      hardware_.shared_levels().front().capacity * kShareOfCache / op_.reads[1].bytes * as_double(heads);
  if (fitting >= as_double(heads)) return heads;
  auto together = static_cast<Count>(std::clamp(fitting, 1.0, kMost));
  while (heads % together != 0) --together;
  return together;
}

FlashKernel::Visits FlashKernel::visits(const Mapping& mapping) const {
  if (mapping.block_m > 0) return visits_in_pieces(mapping);
  Visits visited;
  const Count groups = shape_.heads / packed_;
  const bool alike = shape_.sequences.size() == 1;
  const Count sharing = groups / shape_.kv_heads;  // blocks of one query tile that read the same keys
  const Count together = alike && library_.longest_first ? heads_together() : 1;
  const Sequences deepest = std::ranges::max(shape_.sequences, {}, &Sequences::kv_len);
  const Count longest = shape_.pattern ? keys_walked(deepest, mapping) : visible_keys(shape_, deepest);
  const Count piece =
      ceil_div(ceil_div(longest, mapping.tile_n) + (shape_.window > 0 ? 1 : 0), mapping.split);

  for (const Sequences& sequences : shape_.sequences) {
    const Count tiles = ceil_div(query_rows(sequences), mapping.tile_m);
    const Count copies = to_count(product(sequences.count, groups));
    const Count in_order = alike ? (library_.longest_first ? together * sharing : 1) : copies;
    const Count classes = std::min(tiles, kMostClasses);
    for (Count index = 0; index < classes; ++index) {
      const Count from = tiles == classes ? index : tiles * index / classes;
      const Count to = tiles == classes ? index + 1 : tiles * (index + 1) / classes;
      double key_tiles = 0;
      double keys = 0;
      double masked = 0;
      if (shape_.pattern) {
        const Coverage mean = mean_coverage(shape_, sequences, mapping, packed_, from, to);
        key_tiles = mean.tiles;
        keys = mean.keys;
        masked = mean.masked;
      } else {
        // The mean of its first and its last tile.
        const double share = from + 1 == to ? 1 : 0.5;
        for (Count tile = from; tile < to; tile += std::max<Count>(1, to - 1 - from)) {
          const Count first_token = tile == 0 ? 0 : tile * mapping.tile_m / packed_;
          const Count end_token = std::min(sequences.q_len, ceil_div((tile + 1) * mapping.tile_m, packed_));
          const KeyRange range = keys_of(shape_, sequences, first_token, end_token);
          key_tiles += as_double(ceil_div(range.end, mapping.tile_n) -
                                 (range.first == 0 ? 0 : range.first / mapping.tile_n)) *
                       share;
          keys += as_double(range.end - range.first) * share;
          masked +=
              product(ceil_div(end_token - first_token, mapping.tile_n), range.first > 0 ? 2 : 1) * share;
        }
      }
      // A short sequence of a mixed batch is not cut as often as the longest.
      const Count splits = shape_.sequences.size() == 1 ? std::min(mapping.split, to_count(key_tiles))
                                                        : to_count(key_tiles / as_double(piece));
      const double members = product(to - from, copies);
      visited.tiles += members;
      visited.keys += members * keys;
      visited.masked += members * masked;
      if (splits > 1)
        visited.split_rows += product(splits, copies, query_rows(sequences), to - from) / as_double(tiles);
      const double iterations = splits > 1 ? std::ceil(key_tiles / as_double(splits)) : key_tiles;
      const Count blocks = to_count(product(to - from, splits, in_order));
      if (!visited.grid.classes.empty() && visited.grid.classes.back().iterations == iterations) {
        visited.grid.classes.back().blocks += blocks;
      } else {
        visited.grid.classes.push_back({blocks, iterations});
      }
    }
    if (!alike) continue;
    visited.grid.repeats = copies / in_order;
    const double splits = visited.grid.blocks() / visited.tiles;
    if (splits == std::floor(splits)) {
      visited.raster = {copies / sharing / together, product(tiles, sharing), together * to_count(splits),
                        library_.longest_first ? sharing : 1};
    }
  }
  if (mapping.stream_k.value_or(false)) {
    // Each core takes an equal run of key tiles, and leaves a partial result wherever that cuts a sequence.
    const double iterations = visited.grid.iterations();
    const double share = std::max(std::ceil(iterations / slots(mapping)),
                                  as_double(ceil_div(library_.split_keys, mapping.tile_n)));
    const double cores = std::ceil(iterations / share);
    const double blocks =
        std::max(visited.tiles, std::min(iterations, cores * std::ceil(visited.tiles / cores)));
    visited.grid = {{{to_count(blocks), iterations / blocks}}};
    visited.raster = {};
    visited.split_rows =
        std::min(2 * cores, blocks) * as_double(std::min(mapping.tile_m, longest_query_ * packed_));
  }
  if (library_.longest_first)
    std::ranges::stable_sort(visited.grid.classes, std::greater{}, &BlockClass::iterations);
  return visited;
}

Count FlashKernel::choose_split(const Mapping& mapping) const {
  const SplitRule rule = library_.split;
  if (rule == SplitRule::none || rule == SplitRule::even_shares ||
      (library_.split_needs_packing && packed_ == 1))
    return 1;
  const Count groups = shape_.heads / packed_;
  double tiles = 0;
  double visits_in_all = 0;
  Count keys = 0;
  for (const Sequences& sequences : shape_.sequences) {
    Count span = shape_.window > 0
                     ? std::min(sequences.kv_len, shape_.window + std::min(mapping.tile_m, sequences.q_len))
                     : sequences.kv_len;
    if (shape_.pattern) span = keys_walked(sequences, mapping);
    const double own = product(sequences.count, groups, ceil_div(query_rows(sequences), mapping.tile_m));
    tiles += own;
    visits_in_all += own * as_double(ceil_div(span, mapping.tile_n));
    keys = std::max(keys, span);
  }
  if (keys <= library_.split_keys) return 1;
  const Count key_tiles = ceil_div(keys, mapping.tile_n);

  const double slots = this->slots(mapping);
  const double fair_share = visits_in_all / slots;
  switch (rule) {
    case SplitRule::full_waves:
      return split_for_full_waves(visits_in_all / as_double(key_tiles), slots, key_tiles, kMostSplits);
    case SplitRule::even_pieces: {
      // FlashAttention-3 bounds the split as if for one sequence, then aims at pieces a tenth over a fair
      // share.
      const double one_sequence = tiles / as_double(shape_.sequences.front().count);
      return std::min(split_for_full_waves(one_sequence, slots, key_tiles, kMostSplits),
                      ceil_div(key_tiles, to_count(1.1 * fair_share)));
    }
    default: {
      const auto in_one_wave = static_cast<Count>(as_double(key_tiles) / fair_share + 1e-9);
      const Count splits =
          std::clamp<Count>(in_one_wave, 1, std::min(key_tiles, ceil_div(keys, library_.split_keys)));
      return ceil_div(key_tiles, ceil_div(key_tiles, splits));
    }
  }
}

}  // namespace tilesim
