#include "hw_models/kernel/tile_memory.hpp"

#include <cmath>
#include <numbers>

namespace tilesim {

using sim::Ticks;
using sim::to_ticks;

TileMemory::TileMemory(const Kernel& kernel, const KernelTraffic& expected, const MemoryState& state,
                       const BlockCost& cost, BlockSlots slots)
    : kernel_(kernel),
      rates_(kernel, *state.device, cost.clock),
      memory_(state.caches.caches()),
      slots_(slots),
      conflicts_(cost.conflicts),
      near_latency_(rates_.memory_latency({})),
      iteration_reads_(expected.parts[Part::loop].reads.front() / kernel.grid.iterations()),
      ports_{{to_ticks(cost.prologue.port), to_ticks(cost.port_alone), to_ticks(cost.epilogue.port)}},
      windows_(static_cast<std::size_t>(slots.cores)),
      inherited_(expected.inherited),
      traffic_(expected) {
  for (Traffic& part : traffic_.parts) part = {{part.reads.front()}, {part.writes.front()}};
  for (const Operand& operand : kernel.operands) {
    if (operand.requested) add_stream(operand, state.caches);
  }
  if (regions_.empty()) return;
  const TileId tiles = regions_.back().first + static_cast<TileId>(regions_.back().tiles);
  const Bytes largest = std::ranges::max(regions_, {}, &Region::tile).tile;
  for (std::size_t level = 0; level < memory_; ++level) {
    const Count groups = level == 0 ? state.device->hardware.groups() : 1;
    const auto [start, end] = state.caches.fade(level, expected.shared);
    std::vector<TileCache>& caches = levels_[level].caches;
    caches.reserve(static_cast<std::size_t>(groups));
    for (Count group = 0; group < groups; ++group)
      caches.emplace_back(Residency::Fade{start / as_double(groups), end / as_double(groups)}, tiles,
                          largest);
    // The groups' caches are emptied between kernels.
    if (groups == 1) preload(caches.front(), level, state.caches);
    // Earlier kernels' dirty lines are the oldest, so they have gone once the cache has turned over.
    const double iterations = kernel.grid.iterations() * std::min(1.0, (start + end) / 2 / kernel.touched());
    for (std::size_t next = level + 1; next < kMaxSharedLevels; ++next)
      levels_[next].inherited_each = expected.inherited[next] / std::max(iterations, 1.0);
  }
}

// An operand that is updated in place, or read back, has the tiles of the one before it.
void TileMemory::add_stream(const Operand& operand, const Residency& caches) {
  const TileWalk walk(kernel_, operand);
  auto region = std::ranges::find_if(regions_, [&](const Region& known) {
    return known.tensor == operand.tensor && operand.tensor != kUnseen &&
           (!operand.footprint || (operand.write && operand.footprint == known.footprint));
  });
  if (region == regions_.end()) {
    const Bytes footprint = operand.footprint ? operand.footprint : operand.requested;
    const TileId first =
        regions_.empty() ? 0 : regions_.back().first + static_cast<TileId>(regions_.back().tiles);
    const TensorLocation* location = caches.location(operand.tensor);
    region = regions_.insert(
        region, {operand.tensor, footprint, first, walk.tiles(), footprint / as_double(walk.tiles()),
                 location != nullptr ? *location : TensorLocation{}});
  }
  streams_.push_back({&operand, walk, static_cast<std::size_t>(region - regions_.begin())});
}

// A tensor's last pass ran front to back, so its last tile is the newest.
void TileMemory::preload(TileCache& cache, std::size_t level, const Residency& caches) const {
  const Bytes deepest = caches.fade(level, 0).end;
  std::vector<std::pair<Bytes, TileId>> held;
  for (const Region& region : regions_) {
    const auto earlier = caches.earlier(region.tensor, level);
    if (!earlier) continue;
    const Count seen =
        std::llround(std::min(1.0, earlier->touch.bytes / region.footprint) * as_double(region.tiles));
    for (Count newer = 1; newer <= seen; ++newer) {
      const Bytes depth = earlier->age + earlier->touch.span * (as_double(newer) / as_double(seen));
      if (depth > deepest) break;
      held.emplace_back(depth, region.first + static_cast<TileId>(seen - newer));
    }
  }
  std::ranges::stable_sort(held, {}, [](const auto& tile) { return tile.first.value; });
  for (const auto& [depth, tile] : held) cache.preload(tile, region_of(tile).tile, depth);
}

// The scheduler gives the next block to whichever slot frees first, so blocks of one length take their places
// in the order in which they start. Persistent blocks, and those of grouped cores, have theirs from the
// start.
void TileMemory::add_block(const DispatchedBlock& block) {
  const bool fixed = kernel_.persistent || levels_.front().caches.size() > 1;
  if (std::exchange(run_iterations_, block.iterations) != block.iterations || fixed)
    next_in_run_.push_back(std::ssize(blocks_));
  blocks_.push_back({block.slot, static_cast<std::uint32_t>(next_in_run_.size() - 1)});
}

void TileMemory::add_transfer(sim::TaskId task, Part part, Count iteration) {
  transfers_.resize(task + 1);
  transfers_[task] = {static_cast<std::uint32_t>(blocks_.size() - 1), static_cast<std::uint32_t>(iteration),
                      static_cast<std::uint32_t>(part)};
}

const TileMemory::Region& TileMemory::region_of(TileId tile) const {
  return *std::find_if(regions_.rbegin(), regions_.rend(),
                       [&](const Region& region) { return region.first <= tile; });
}

// The level where a tile always is: the cache that it is pinned in, its tier, or main memory.
std::size_t TileMemory::home_of(const Region& region, TileId tile, bool write) const {
  const TensorLocation& location = region.location;
  if (location.shares == Shares{}) return memory_;
  double lot = std::fmod(as_double(tile) * std::numbers::sqrt2, 1);
  for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
    lot -= location.shares[level] * (level > memory_ && !write ? 1 - location.staged : 1);
    if (lot < 0) return level;
  }
  return memory_;
}

std::size_t TileMemory::level_after(std::size_t level, std::size_t home) const {
  return level + 1 < memory_ ? level + 1 : home;
}

TileCache& TileMemory::cache_at(std::size_t level) {
  return levels_[level].caches[level == 0 ? request_.group : 0];
}

Ticks TileMemory::respond(sim::TaskId task, Ticks now) {
  const Transfer transfer = transfers_[task];
  Block& block = blocks_[transfer.block];
  if (!block.cell) block.cell = GridCells(kernel_).of(next_in_run_[block.run]++);
  const auto part = static_cast<Part>(transfer.part);
  const auto cores = static_cast<std::size_t>(slots_.cores);
  // A group of cores takes neighbouring blocks of a wave.
  const std::size_t group =
      block.slot * levels_.front().caches.size() / (cores * static_cast<std::size_t>(slots_.per_core));
  request_ = {now, ports_[part], group, part};
  Ticks done = now;
  for (Stream& stream : streams_) {
    if (stream.operand->part != part || (block.cell->surplus && stream.operand->panel != Panel::declared))
      continue;
    const Region& region = regions_[stream.region];
    const Count index =
        stream.walk.next(*block.cell, transfer.iteration) * region.tiles / stream.walk.tiles();
    const TileId tile = region.first + static_cast<TileId>(index);
    done = std::max(done, stream.operand->write ? write(0, region, tile) : read(0, region, tile, 0));
  }
  if (part != Part::loop) return done - now;
  for (std::size_t level = 1; level < kMaxSharedLevels; ++level) {
    const Bytes bytes = min(inherited_[level], levels_[level].inherited_each);
    inherited_[level] -= bytes;
    if (bytes) done = std::max(done, queue_at(level, bytes, true));
  }
  Ticks& window = windows_[block.slot % cores];
  window = std::max(window, now) +
           to_ticks(rates_.in_flight(iteration_reads_, near_latency_ + sim::to_seconds(request_.furthest)));
  return std::max(done, window - request_.port + request_.furthest) - now;
}

Ticks TileMemory::queue_at(std::size_t level, Bytes bytes, bool write) {
  if (level == 0) return request_.now;
  Traffic& moved = traffic_.parts[write ? Part::loop : request_.part];
  (write ? moved.writes : moved.reads)[level] += bytes;
  const Seconds service = rates_.shared(level, write ? Bytes{} : bytes, write ? bytes : Bytes{});
  Ticks& free = levels_[level].free;
  const Ticks start = std::max(free, request_.now);
  free = start + to_ticks(service * (level == memory_ ? conflicts_ : 1));
  if (free >= sim::kEndOfTime) sim::refuse_time();
  return std::max(start, free - request_.port);
}

// `latency` is what the levels behind the first have added on the way here.
Ticks TileMemory::read(std::size_t level, const Region& region, TileId tile, Ticks latency) {
  const Ticks served = queue_at(level, region.tile, false) + latency;
  request_.furthest = std::max(request_.furthest, latency);
  const std::size_t home = home_of(region, tile, false);
  if (level == home) return served;
  const std::size_t next = level_after(level, home);
  const Ticks further = latency + to_ticks(rates_.added_latency(next));
  if (const TileCache::Line* line = cache_at(level).find(tile)) {
    // Another block's fetch may still be under way.
    request_.furthest = std::max(request_.furthest, std::min(further, line->filled - request_.now));
    return std::max(served, line->filled);
  }
  const Ticks arrived = std::max(served, read(next, region, tile, further));
  const auto [line, freed] = make_room(level, tile, region.tile);
  if (line != nullptr) line->filled = arrived;
  return std::max(arrived, freed);
}

Ticks TileMemory::write(std::size_t level, const Region& region, TileId tile) {
  Ticks done = queue_at(level, region.tile, true);
  const std::size_t home = home_of(region, tile, true);
  if (level == home) return done;
  TileCache::Line* line = cache_at(level).find(tile);
  if (line == nullptr) {
    Ticks freed = 0;
    std::tie(line, freed) = make_room(level, tile, region.tile);
    done = std::max(done, freed);
  }
  // The groups' caches are not coherent, so they keep nothing dirty.
  if (line == nullptr || levels_[level].caches.size() > 1)
    return std::max(done, write(level_after(level, home), region, tile));
  line->dirty = true;
  return done;
}

// The new line, if there is one, and when what it replaces has been written back.
std::pair<TileCache::Line*, Ticks> TileMemory::make_room(std::size_t level, TileId tile, Bytes size) {
  std::vector<TileId>& evicted = evicted_[level];
  evicted.clear();
  TileCache::Line* line = cache_at(level).allocate(tile, size, request_.now, evicted);
  Ticks freed = request_.now;
  for (const TileId dirty : evicted) {
    const Region& region = region_of(dirty);
    freed = std::max(freed, write(level_after(level, home_of(region, dirty, true)), region, dirty));
  }
  return {line, freed};
}

}  // namespace tilesim
