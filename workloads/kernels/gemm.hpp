// The tiled GEMM: plain, batched or grouped by expert.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/graph/routing.hpp"
#include "workloads/kernels/kernel.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

GemmKind gemm_kind(const Gemm& shape, bool grouped, const Hardware& hardware);

class GemmKernel {
 public:
  // `groups` gives the rows of each product where they differ. The batch of `op` then counts the empty ones
  // too.
  GemmKernel(const Operator& op, const Hardware& hardware, const Stack& stack,
             std::span<const ExpertLoad> groups = {});

  // A mapping that might be worth declaring, with a time that it cannot beat.
  struct Candidate {
    Mapping mapping;
    Seconds at_least;
  };

  // What the library offers that fits this hardware and agrees with the pins. Throws InputError if nothing
  // does.
  std::vector<Candidate> candidates(const Mapping& pins) const;

  Kernels declare(const Mapping& mapping) const;

 private:
  // How a block's threads share its tile.
  struct Organisation {
    Footprint footprint;  // but for the pipeline's buffers
    double issued_area;
    Bytes smem_reads;  // for each unit of depth
    Count most_resident;
    bool overlaps_epilogue = false;
    bool swapped = false;
    double weight_readers = 1;  // warps that each load the same weights
  };

  struct Menu {
    std::vector<Count> tile_m, tile_n, tile_k, clusters;
    Count fewest_stages;
  };

  bool specialised() const;
  double row_tiles(Count tile_m) const;
  bool clusters_along_n(const Mapping& mapping, const Organisation& block) const;
  Bytes stage_bytes(const Mapping& mapping, const Organisation& block) const;
  Organisation organise(const Mapping& mapping) const;
  Organisation organise_in_sequence(const Mapping& mapping) const;
  Count choose_raster(const Mapping& mapping, Count resident) const;
  std::pair<Bytes, Bytes> fetches_in_sequence(const Mapping& mapping) const;
  void offer(const Menu& menu, const Mapping& pins, std::vector<Candidate>& found) const;
  void offer_schedules(Mapping mapping, const Organisation& block, Count resident, Count offered_for,
                       const Mapping& pins, std::vector<Candidate>& found) const;
  void offer_shallower(Mapping mapping, const Organisation& block, const Menu& menu, const Mapping& pins,
                       std::vector<Candidate>& found) const;
  BlockClass blocks_of(const Mapping& mapping, const Organisation& block) const;
  void add_products(Kernel& kernel, const Organisation& block) const;
  void add_conversions(Kernel& kernel, const Organisation& block) const;
  void add_inputs(Kernel& kernel, const Organisation& block) const;
  void add_inputs_in_sequence(Kernel& kernel) const;
  void add_output(Kernels& kernels) const;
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
  Bytes input_element_;
  Bytes weight_element_;
};

}  // namespace tilesim
