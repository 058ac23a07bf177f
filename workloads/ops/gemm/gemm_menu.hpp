// The mappings that a GEMM library could run on given hardware.
#pragma once

#include <memory_resource>

#include "workloads/ops/gemm/gemm_kernel.hpp"
#include "workloads/ops/gemm/outline.hpp"

namespace tilesim {

// It lists tiles, and works out a tile's clusters, pipelines and splits only when asked.
class GemmMenu {
 public:
  // What holds for all the mappings of a tile. Its outline has a block for each tile.
  struct Tile {
    Outline outline;
    Count least_split = 0;  // above 1 that it may have; 0 if there is none
    bool streams = false;
  };

  // A tile with its cluster and pipeline, and the ways to divide its loop among blocks.
  struct Offer {
    Outline outline;
    Mapping mapping;  // but for its raster and its schedule
    double tile_rows = 0;
    double tile_cols = 0;
    Count resident = 0;     // blocks a core that its pipeline was sized for
    Count offered_for = 0;  // fewer of them, for which the same pipeline is on offer too
    bool streams = false;
  };

  using Offers = std::pmr::vector<Offer>;

  // How an offer's loop is divided among blocks: a degree of split-K, or else stream-K.
  using Schedule = std::uint16_t;
  static constexpr Schedule kStreamK = 0xffff;

  // What the library offers that fits this hardware and agrees with the pins. Throws InputError if nothing
  // does.
  GemmMenu(const GemmKernel& gemm, const Mapping& pins);
  GemmMenu(const GemmMenu&) = delete;

  std::size_t tiles() const { return tile_m_.size() * tile_n_.size(); }
  Tile tile(std::size_t index) const;
  // Appends the tile's clusters and pipelines, if it has any.
  void offer(std::size_t tile, Offers& found) const;
  template <class Action>
  void for_schedules(const Offer& offer, const Action& action) const {
    for (const Count split : splits_) {
      if (has_split(offer, split)) action(static_cast<Schedule>(split));
    }
    if (offer.streams) action(kStreamK);
  }
  bool has_split(const Offer& offer, Count split) const;
  // None of its splits above 1 is less than this; 0 if it has none.
  Count least_split(const Offer& offer) const;
  Mapping mapping(const Offer& offer, Schedule schedule) const;
  Outline outline(const Offer& offer, Schedule schedule) const;

  // Every mapping, tile by tile.
  std::vector<std::pair<Mapping, Outline>> all() const;

 private:
  using Sizes = SmallVector<Count, 24>;

  // A tile's offers, but for what depends on their cluster.
  using Pipelines = SmallVector<Offer, 4>;

  struct Tiling {
    const GemmKernel::WarpLayout& block;
    Count fitting;  // blocks on a core, but for their buffers
  };

  static Sizes sizes_for(std::span<const Count> offered, Count extent, Count pin);
  bool list(std::span<const Count> heights, std::span<const Count> widths, std::span<const Count> clusters);
  void list_smaller_tiles(std::size_t own);
  bool merges() const;
  Mapping tile_at(std::size_t tile) const;
  bool worth_splitting(double tiles, Count iterations, Count split, Count resident) const;
  bool streams(double tiles, Count iterations) const;
  Bytes reloaded(double input_loads, double weight_loads) const;
  Count choose_raster(const Offer& offer) const;
  void offer_depths(Mapping mapping, const Tiling& tiling, Pipelines& found) const;
  void offer_shallower(Mapping mapping, const Tiling& tiling, Pipelines& found) const;
  void offer_pipeline(const Mapping& mapping, const Tiling& tiling, Count resident, Count offered_for,
                      Pipelines& found) const;
  void offer_cluster(const Mapping& mapping, const GemmKernel::WarpLayout& block, const Pipelines& pipelines,
                     Offers& found) const;

  const GemmKernel& gemm_;
  const Gemm& shape_;
  const Hardware& hardware_;
  const GemmLibrary& library_;
  Mapping pins_;
  std::span<const Count> splits_;
  Sizes tile_m_;
  Sizes tile_n_;
  Sizes tile_k_;
  Sizes clusters_;
  Count fewest_stages_;
  Bytes lost_smem_;     // against the core that the library was written for
  bool whole_ = false;  // 1 is among the splits
  Count least_split_ = 0;
  Count largest_cluster_ = 1;
  // The library's own tile, where it does not fit.
  Count block_m_ = 0;
  Count block_n_ = 0;
};

}  // namespace tilesim
