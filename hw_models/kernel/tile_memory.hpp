// The shared levels at `steps`. Each load and store looks its tiles up when the engine reaches it, so hits,
// evictions, write-backs and queues all follow from the order of events.
#pragma once

#include "hw_models/kernel/planned_kernel.hpp"
#include "hw_models/kernel/tile_cache.hpp"
#include "hw_models/kernel/tile_walk.hpp"
#include "sim/engine.hpp"

namespace tilesim {

// A task's route holds its core's port and the first cache. What this adds is its wait for the levels behind
// that, each of which serves tiles in the order of their arrival, and for its core's bytes in flight.
class TileMemory : public sim::Responder {
 public:
  // `expected` gives the earlier kernels' dirty lines, and what is asked of the first cache.
  TileMemory(const Kernel& kernel, const KernelTraffic& expected, const MemoryState& state,
             const BlockCost& cost, BlockSlots slots);

  // Blocks are added in launch order, and each is followed by its transfers.
  void add_block(const DispatchedBlock& block);
  void add_transfer(sim::TaskId task, Part part, Count iteration);

  sim::Ticks respond(sim::TaskId task, sim::Ticks now) override;

  // What has moved so far.
  const KernelTraffic& traffic() const { return traffic_; }

 private:
  // One tensor's tiles.
  struct Region {
    TensorId tensor;
    Bytes footprint;
    TileId first;
    Count tiles;
    Bytes tile;
    TensorLocation location;
  };
  struct Stream {
    const Operand* operand;
    TileWalk walk;
    std::size_t region;
  };
  struct Block {
    std::uint32_t slot;
    std::uint32_t run;  // of equally long blocks
    std::optional<GridCell> cell = std::nullopt;
  };
  struct Transfer {
    std::uint32_t block = 0;
    std::uint32_t iteration : 30 = 0;
    std::uint32_t part : 2 = 0;
  };
  struct Level {
    std::vector<TileCache> caches;  // one for each group of cores; none for a memory
    sim::Ticks free = 0;            // when its queue will be empty
    Bytes inherited_each;           // of earlier kernels' dirty lines, what an iteration pushes into it
  };
  // The transfer that is being served.
  struct Request {
    sim::Ticks now = 0;
    sim::Ticks port = 0;  // its time in the port, under which the last of its tiles may still arrive
    std::size_t group = 0;
    Part part = Part::loop;
    sim::Ticks furthest = 0;  // the longest that a tile would have taken with no queues
  };

  void add_stream(const Operand& operand, const Residency& caches);
  void preload(TileCache& cache, std::size_t level, const Residency& caches) const;
  const Region& region_of(TileId tile) const;
  std::size_t home_of(const Region& region, TileId tile, bool write) const;
  std::size_t level_after(std::size_t level, std::size_t home) const;

  // Each returns when the request can go on.
  sim::Ticks queue_at(std::size_t level, Bytes bytes, bool write);
  sim::Ticks read(std::size_t level, const Region& region, TileId tile, sim::Ticks latency);
  sim::Ticks write(std::size_t level, const Region& region, TileId tile);
  std::pair<TileCache::Line*, sim::Ticks> make_room(std::size_t level, TileId tile, Bytes size);
  TileCache& cache_at(std::size_t level);

  const Kernel& kernel_;
  Rates rates_;
  std::size_t memory_;
  BlockSlots slots_;
  double conflicts_;
  Seconds near_latency_;
  Bytes iteration_reads_;
  EnumArray<Part, sim::Ticks> ports_{};
  std::vector<Region> regions_;
  std::vector<Stream> streams_;
  std::vector<Block> blocks_;
  std::vector<Count> next_in_run_;
  double run_iterations_ = 0;        // of the last run
  std::vector<Transfer> transfers_;  // by task
  PerSharedLevel<Level> levels_;
  std::vector<sim::Ticks> windows_;  // when each core has room in flight again
  PerSharedLevel<std::vector<TileId>> evicted_;
  PerSharedLevel<Bytes> inherited_;  // still to be written back to each level
  Request request_;
  KernelTraffic traffic_;
};

}  // namespace tilesim
