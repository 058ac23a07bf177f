#include "hw_models/kernel/tile_cache.hpp"

namespace tilesim {

TileCache::TileCache(Residency::Fade room, TileId tiles, Bytes largest) : lines_(tiles + 1) {
  // With fewer tiles in a slice, chance would widen the fade.
  constexpr double kFewestTiles = 24;
  constexpr double kMostSlices = 16;
  const double slices = std::clamp(std::floor(room.start / largest / kFewestTiles), 1.0, kMostSlices);
  slices_.resize(static_cast<std::size_t>(slices));
  for (std::size_t i = 0; i < slices_.size(); ++i)
    slices_[i].room = (room.start + (room.end - room.start) * ((as_double(i) + 0.5) / slices)) / slices;
}

// Multiples of the golden ratio spread any run of tiles evenly.
TileCache::Slice& TileCache::slice_of(TileId tile) {
  const std::uint64_t fraction = tile * 0x9e3779b97f4a7c15U >> 32U;
  return slices_[fraction * slices_.size() >> 32U];
}

TileCache::Line& TileCache::add_line(Slice& slice, TileId tile, Bytes size) {
  if (spare_.empty()) spare_.push_back(&pool_.emplace_back());
  Line& line = *spare_.back();
  spare_.pop_back();
  line.tile = tile;
  line.size = size;
  line.filled = 0;
  line.dirty = false;
  slice.used += size;
  lines_[tile] = &line;
  return line;
}

void TileCache::preload(TileId tile, Bytes size, Bytes depth) {
  Slice& slice = slice_of(tile);
  const Bytes gap = max(depth / as_double(slices_.size()) - slice.used - size, Bytes{});
  if (slice.used + gap + size > slice.room) return;
  if (gap) slice.lines.push_back(add_line(slice, lines_.size() - 1, gap));
  slice.lines.push_back(add_line(slice, tile, size));
}

TileCache::Line* TileCache::find(TileId tile) {
  Line* line = lines_[tile];
  if (line == nullptr) return nullptr;
  auto& lines = slice_of(tile).lines;
  lines.splice(lines.begin(), lines, lines.iterator_to(*line));
  return line;
}

TileCache::Line* TileCache::allocate(TileId tile, Bytes size, sim::Ticks now, std::vector<TileId>& evicted) {
  Slice& slice = slice_of(tile);
  if (size > slice.room) return nullptr;
  while (!slice.lines.empty() && slice.used + size > slice.room) {
    Line& oldest = slice.lines.back();
    if (oldest.filled > now) return nullptr;
    // Other kernels' data is many tiles in one line, and leaves bit by bit.
    if (const Bytes lacking = slice.used + size - slice.room;
        oldest.tile == lines_.size() - 1 && lacking < oldest.size) {
      oldest.size -= lacking;
      slice.used -= lacking;
      break;
    }
    if (oldest.dirty) evicted.push_back(oldest.tile);
    lines_[oldest.tile] = nullptr;
    slice.used -= oldest.size;
    slice.lines.pop_back();
    spare_.push_back(&oldest);
  }
  Line& line = add_line(slice, tile, size);
  slice.lines.push_front(line);
  return &line;
}

}  // namespace tilesim
