#include "workloads/ops/attention/pattern.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/error.hpp"

namespace tilesim {
namespace {

using Form = AttentionPattern::Form;

Count cached_in(const Sequences& sequences) { return std::max<Count>(0, sequences.kv_len - sequences.q_len); }

Count longest_in(const Attention& shape) {
  Count longest = 0;
  for (const Sequences& each : shape.sequences) longest = std::max({longest, each.kv_len, each.q_len});
  return longest;
}

const std::vector<Count>& row_of(const AttentionPattern& pattern, Count row) {
  return pattern.key_blocks[static_cast<std::size_t>(row)];
}

bool covers(const AttentionPattern& pattern, Count length) {
  return ceil_div(length, pattern.block) <= std::ssize(pattern.key_blocks);
}

// An ascending list starts with 0 to n - 1 exactly if its nth entry is n - 1.
bool lists_everything(const Attention& shape, const Sequences& sequences) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count first = cached_in(sequences);
  for (Count row = first / pattern.block; row * pattern.block < first + sequences.q_len; ++row) {
    const Count last = shape.causal ? row : (sequences.kv_len - 1) / pattern.block;
    const std::vector<Count>& blocks = row_of(pattern, row);
    if (std::ssize(blocks) <= last || blocks[static_cast<std::size_t>(last)] != last) return false;
  }
  return true;
}

bool hides_nothing(const Attention& shape) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count longest = longest_in(shape);
  switch (pattern.form) {
    case Form::all:
      return true;
    case Form::window:
      return shape.causal && longest <= kept_keys(pattern);
    case Form::strided:
      return shape.causal && (pattern.stride == 1 || ceil_div(longest, pattern.block) <= pattern.stride + 1);
    case Form::block_sparse:
      return pattern.density == 1 || longest <= pattern.block;
    case Form::lists:
      return covers(pattern, longest) && std::ranges::all_of(shape.sequences, [&](const Sequences& each) {
               return lists_everything(shape, each);
             });
    default:
      return false;
  }
}

// The sum of min(n, span) for n from 1 to `length`: a triangle, then a band.
double band(Count length, Count span) {
  const Count side = std::min(length, span);
  return product(side, side + 1) / 2 + product(length - side, span);
}

// Of the first `length` queries under a causal mask, the pairs within a query's own block.
double diagonal_pairs(Count length, Count block) {
  return as_double(length / block) * band(block, block) + band(length % block, block);
}

// The pairs of the first `length` queries under a causal mask.
double pairs_before(const AttentionPattern& pattern, Count length) {
  const Count block = pattern.block;
  const double diagonal = diagonal_pairs(length, block);
  if (pattern.form == Form::block_sparse) {
    const double always = pattern.window > 0 ? band(length, pattern.sinks + pattern.window) : diagonal;
    return std::lerp(always, band(length, length), pattern.density);
  }
  if (pattern.form != Form::strided) return band(length, attended_keys(pattern));
  // Besides its own, query block i visits min(i, stride - 1) near blocks and i / stride far ones.
  const Count rows = length / block;
  const Count laps = rows / pattern.stride;
  const double near = rows > 0 ? band(rows - 1, pattern.stride - 1) : 0;
  const double far = product(pattern.stride, laps, laps - 1) / 2 + product(laps, rows % pattern.stride);
  return diagonal + product(block, block) * (near + far) +
         product(length % block, block, std::min(rows, pattern.stride - 1) + laps);
}

double listed_pairs(const Attention& shape, Count first, Count end, Count kv_len) {
  const Count block = shape.pattern->block;
  double pairs = 0;
  for (Count row = first / block; row * block < end; ++row) {
    const Count from = std::max(first, row * block) - row * block;
    const Count to = std::min(end - row * block, block);
    const Count last = shape.causal ? row : (kv_len - 1) / block;
    const std::vector<Count>& blocks = row_of(*shape.pattern, row);
    const auto edge = std::ranges::lower_bound(blocks, last);
    pairs += product(to - from, edge - blocks.begin(), block);
    if (edge == blocks.end() || *edge != last) continue;
    pairs += shape.causal ? band(to, to) - band(from, from) : product(to - from, kv_len - last * block);
  }
  return pairs;
}

// The places of a run of queries, and the end of the keys that the last may see.
struct Run {
  Count first;
  Count end;
  Count keys;
};

// Counts the tiles under ranges of keys that come in ascending order.
class TileCount {
 public:
  explicit TileCount(Count tile) : tile_(tile) {}

  void add(Count from, Count to) {
    if (to <= std::max<Count>(from, 0)) return;
    const Count end = ceil_div(to, tile_);
    tiles_ += end - std::max(next_, from / tile_);
    next_ = end;
  }
  double tiles() const { return as_double(tiles_); }
  // A tile is fetched whole, but not past `end`.
  double keys(Count end) const { return as_double(tiles_ * tile_ - std::max<Count>(0, next_ * tile_ - end)); }

 private:
  Count tile_;
  Count tiles_ = 0;
  Count next_ = 0;
};

Coverage cover_window(const AttentionPattern& pattern, Run run, Count tile) {
  const Count start = std::max<Count>(0, run.first + 1 - pattern.window);
  const Count sinks = std::min(pattern.sinks, start);
  TileCount count(tile);
  count.add(0, sinks);
  count.add(start, run.keys);
  const double edges = product(ceil_div(run.end - run.first, tile), start > 0 ? 2 : 1);
  return {count.tiles(), as_double(sinks + run.keys - start), edges + (sinks % tile > 0 ? 1 : 0)};
}

// The queries see bands of keys, a period apart.
Coverage cover_strided(const AttentionPattern& pattern, Run run, Count tile) {
  const Count period = pattern.stride * pattern.block;
  const Count start = run.first / pattern.block * pattern.block;
  const Count width = round_up(run.end, pattern.block) - start;
  TileCount count(tile);
  if (period - width < tile || start < period) {
    count.add(0, run.keys);
    return {count.tiles(), count.keys(run.keys)};
  }
  // No two bands share a tile, and their place within a tile repeats.
  const Count lowest = start % period;
  const Count bands = start / period - 1;
  const Count cycle = tile / std::gcd(period, tile);
  double tiles = 0;
  for (Count index = 0; index < std::min(bands, cycle); ++index) {
    const Count offset = (lowest + index * period) % tile;
    tiles += product(ceil_div(offset + width, tile), ceil_div(bands - index, cycle));
  }
  count.add(0, lowest - period + width);
  count.add(start - period, run.keys);
  return {tiles + count.tiles(), tiles * as_double(tile) + count.keys(run.keys)};
}

// The expectation: a tile off the diagonal is skipped only if every block that it overlaps is.
Coverage cover_random(const AttentionPattern& pattern, Run run, Count tile) {
  const Count block = pattern.block;
  const Count rows = ceil_div(run.end, block) - run.first / block;
  const double columns = as_double(tile + block - std::gcd(tile, block)) / as_double(block);
  const double visited = 1 - std::pow(1 - pattern.density, as_double(rows) * columns);
  TileCount own(tile);
  own.add(0, std::min(pattern.sinks, run.keys));
  own.add(pattern.window > 0 ? std::max<Count>(0, run.first + 1 - pattern.window) : run.first / block * block,
          std::min(run.keys, round_up(run.end, block)));
  return {std::lerp(own.tiles(), as_double(ceil_div(run.keys, tile)), visited),
          std::lerp(own.keys(run.keys), as_double(run.keys), visited)};
}

Coverage cover_lists(const Attention& shape, Run run, Count tile) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count block = pattern.block;
  std::vector<Count> blocks;
  std::vector<Count> merged;
  for (Count row = run.first / block; row * block < run.end; ++row) {
    const std::vector<Count>& own = row_of(pattern, row);
    merged.clear();
    std::set_union(blocks.begin(), blocks.end(), own.begin(),
                   shape.causal ? std::ranges::upper_bound(own, row) : own.end(), std::back_inserter(merged));
    blocks.swap(merged);
  }
  TileCount count(tile);
  for (const Count index : blocks) count.add(index * block, std::min(run.keys, (index + 1) * block));
  return {count.tiles(), count.keys(run.keys)};
}

}  // namespace

Attention simplified(Attention shape) {
  if (!shape.pattern) return shape;
  const AttentionPattern& pattern = *shape.pattern;
  if (shape.window > 0) throw InputError("pattern: cannot go with window {}; give one of them", shape.window);
  shape.causal = pattern.causal.value_or(shape.causal);
  if (pattern.form == Form::window && pattern.sinks == 0) shape.window = pattern.window;
  if (shape.window > 0 || hides_nothing(shape)) shape.pattern.reset();
  return shape;
}

void check_pattern(const Attention& shape) {
  if (!shape.causal && ((shape.pattern && shape.pattern->window > 0) || has_form(shape, Form::strided)))
    throw InputError("pattern: sinks and strides need a causal mask; without one, give lists of blocks");
  if (!has_form(shape, Form::lists)) return;
  const AttentionPattern& pattern = *shape.pattern;
  if (const Count longest = longest_in(shape); !covers(pattern, longest)) {
    throw InputError("pattern: key_blocks has {} lists for blocks of {}, which do not cover {} tokens",
                     pattern.key_blocks.size(), pattern.block, longest);
  }
  for (const Sequences& sequences : shape.sequences) {
    const Count first = cached_in(sequences);
    for (Count row = first / pattern.block; row * pattern.block < first + sequences.q_len; ++row) {
      if (row_of(pattern, row).front() <= (shape.causal ? row : (sequences.kv_len - 1) / pattern.block))
        continue;
      throw InputError("pattern: key_blocks[{}]: its queries have no keys, since all its blocks lie {}", row,
                       shape.causal ? "in their future" : "past the sequence");
    }
  }
}

Count kept_keys(const AttentionPattern& pattern) {
  return pattern.form == Form::window ? pattern.sinks + pattern.window : 0;
}

double pattern_pairs(const Attention& shape, const Sequences& sequences) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count first = cached_in(sequences);
  const Count end = first + sequences.q_len;
  const double all = product(sequences.q_len, sequences.kv_len);
  if (pattern.form == Form::gathered) return all;
  if (pattern.form == Form::lists)
    return covers(pattern, end) ? listed_pairs(shape, first, end, sequences.kv_len) : all;
  if (shape.causal) return pairs_before(pattern, end) - pairs_before(pattern, first);
  if (pattern.form == Form::top_k) return std::min(all, product(sequences.q_len, pattern.selector.keys));
  const Count whole = sequences.kv_len / pattern.block * pattern.block;
  const double own =
      product(std::max<Count>(0, whole - first), pattern.block) +
      product(std::min(end, whole + pattern.block) - std::max(first, whole), sequences.kv_len - whole);
  return std::lerp(own, all, pattern.density);
}

Coverage coverage(const Attention& shape, const Sequences& sequences, Count first, Count end, Count tile) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count cached = cached_in(sequences);
  const Run run{cached + first, cached + end, shape.causal ? cached + end : sequences.kv_len};
  if (pattern.form == Form::window) return cover_window(pattern, run, tile);
  Coverage covered{as_double(ceil_div(run.keys, tile)), as_double(run.keys)};
  if (pattern.form == Form::gathered) return covered;
  if (pattern.form == Form::top_k) {
    // Each query is taken to choose its keys independently.
    const double left = std::max(0.0, 1 - as_double(attended_keys(pattern)) / covered.keys);
    covered.keys *= 1 - std::pow(left, as_double(end - first));
    return covered;
  }
  if (pattern.form == Form::strided) covered = cover_strided(pattern, run, tile);
  if (pattern.form == Form::block_sparse) covered = cover_random(pattern, run, tile);
  if (pattern.form == Form::lists && covers(pattern, run.end)) covered = cover_lists(shape, run, tile);
  // A tile that lies within one block of the mask needs no masking, but on the diagonal.
  const bool whole = pattern.block % tile == 0 && run.first / pattern.block == (run.end - 1) / pattern.block;
  covered.masked = whole ? as_double(ceil_div(end - first, tile)) : covered.tiles;
  return covered;
}

Sequences scored_by(const Attention& shape, const Sequences& sequences) {
  const AttentionPattern& pattern = *shape.pattern;
  const Count spare = sequences.kv_len - attended_keys(pattern);
  if (spare <= 0) return {sequences.count, 0, 0};
  const Count queries = shape.causal ? std::min(sequences.q_len, spare) : sequences.q_len;
  const Count keys = sequences.kv_len - (shape.causal ? (queries - 1) / 2 : 0);
  return {sequences.count, queries, ceil_div(keys, pattern.block)};
}

}  // namespace tilesim
