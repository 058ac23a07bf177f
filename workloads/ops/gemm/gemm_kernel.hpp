// The tiled GEMM: plain, batched or grouped by expert.
#pragma once

#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/gemm/outline.hpp"

namespace tilesim {

GemmKind gemm_kind(const Gemm& shape, const Hardware& hardware);
const GemmLibrary& library_of(const Gemm& shape, const Hardware& hardware, const Stack& stack);

// Whether its rows start off the boundaries that the library's wide loads and copy engine need.
inline bool is_misaligned(const Gemm& shape, const GemmLibrary& library) {
  // A few rows are streamed by a kernel that needs no alignment.
  constexpr Count kFewRows = 8;
  return shape.m > kFewRows && stride_of(shape.k, shape.dtype).value < as_double(library.alignment);
}

// A product with very few rows, as a stream over its weights.
Kernel declare_gemv(const Operator& op, const Hardware& hardware, const Stack& stack);

// With stream-K, each core hands one unfinished tile to a neighbour and finishes one of another's.
inline double stream_k_loads(double blocks, const Hardware& hardware) {
  return 2 * as_double(hardware.cores) / blocks;
}

class GemmKernel {
 public:
  GemmKernel(const Operator& op, const Hardware& hardware, const Stack& stack);

  Kernels declare(const Mapping& mapping) const;

  // What all its mappings share: one iteration of one block, in which each operand moves once, and at once.
  Kernel ideal() const;
  SplitReduction reduction(Count split) const;
  // In rows of tiles. 0 if the library has no bands, or the core walks its grid in sequence.
  Count tallest_band() const {
    constexpr Count kUnbanded = 1024;
    return library_.raster < kUnbanded && !hardware_.core.sequential ? library_.raster : 0;
  }
  Cycles reduction_sync() const { return stack_.rows[RowKind::reduce].sync; }

 private:
  friend class GemmMenu;

  // How a block's threads share its tile.
  struct WarpLayout {
    Footprint footprint;  // but for the pipeline's buffers
    double issued_area;
    Bytes smem_reads;  // for each unit of depth
    Count most_resident;
    bool overlaps_epilogue = false;
    bool swapped = false;
    double weight_readers = 1;  // warps that each load the same weights
  };

  // How the tiles cover the output, and share their loads within clusters.
  struct TileGrid {
    double tile_rows;  // of all the products
    double tile_cols;
    Count tiles;  // with those that only fill a cluster
    bool along_n;
    Bytes input_tile;  // through a core's port, for each unit of depth
    Bytes weight_tile;
    double input_loads;  // of each byte, by the whole grid
    double weight_loads;
  };

  bool specialised() const;
  double row_tiles(Count tile_m) const;
  TileGrid cover_with(const Mapping& mapping, const WarpLayout& block) const;
  Bytes stage_bytes(const Mapping& mapping, const WarpLayout& block) const;
  WarpLayout lay_out_warps(const Mapping& mapping) const;
  WarpLayout organise_in_sequence(const Mapping& mapping) const;
  std::pair<Bytes, Bytes> fetches_in_sequence(const Mapping& mapping) const;
  BlockClass blocks_of(Count tiles, Count iterations, Count split, bool stream_k) const;
  Compute iteration_work(const Mapping& mapping, const WarpLayout& block, double iterations) const;
  Flops conversions(const Mapping& mapping, const WarpLayout& block) const;
  void add_inputs(Kernel& kernel, const TileGrid& tile_grid) const;
  void add_raster(Kernel& kernel, const TileGrid& tile_grid) const;
  void add_inputs_in_sequence(Kernel& kernel) const;
  void add_output(Kernels& kernels, const TileGrid& tile_grid) const;
  void describe_program(Kernel& kernel) const;
  void join_tiles(Kernel& kernel) const;

  const Operator& op_;
  const Gemm& shape_;
  const Hardware& hardware_;
  const Stack& stack_;
  GemmKind kind_;
  const GemmLibrary& library_;
  SmallVector<ExpertLoad, 1> groups_;
  double scanned_groups_;
  double products_ = 0;  // independent matrix products
  double rows_ = 0;      // in all of them
  double tallest_ = 0;
  Bytes input_;
  Bytes input_element_;
  Bytes weight_element_;
};

}  // namespace tilesim
