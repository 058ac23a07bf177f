// Attention without a score matrix: prefill, split-KV decode, windows and latent attention are one kernel.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/kernels/kernel.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

FlashKind flash_kind(const Attention& shape);

class FlashKernel {
 public:
  FlashKernel(const Operator& op, const Hardware& hardware, const Stack& stack);

  // The library's published choice, shrunk until it fits, or all that a tuned library would try. Throws
  // InputError if nothing fits.
  std::vector<Mapping> candidates(const Mapping& pins) const;

  Kernels declare(const Mapping& mapping) const;

 private:
  // Which key tiles the query tiles visit.
  struct Visits {
    Grid grid;              // in key tiles
    double tiles = 0;       // query tiles, before any split
    double keys = 0;        // fetched by all blocks together
    double masked = 0;      // visits that the mask cuts through
    double split_rows = 0;  // partial output rows
  };

  bool specialised() const;
  bool transposes_values() const;
  double slots(const Mapping& mapping) const;
  Kernel declare_keys_outermost(const Mapping& mapping) const;
  Count query_rows(const Sequences& sequences) const { return sequences.q_len * packed_; }
  double math_groups(const Mapping& mapping) const;
  Footprint footprint(const Mapping& mapping) const;
  Count choose_split(const Mapping& mapping) const;
  Mapping preferred(const Mapping& pins) const;
  Mapping shrunk_to_fit(const Mapping& pins) const;
  Visits visits(const Mapping& mapping) const;
  void add_arithmetic(Kernel& kernel, const Visits& visited) const;
  void add_keys(Kernel& kernel, const Visits& visited) const;

  const Operator& op_;
  const Attention& shape_;
  const Hardware& hardware_;
  const Stack& stack_;
  Count longest_query_;
  FlashKind kind_;
  const FlashLibrary& library_;
  Count packed_;  // query heads that share a tile
};

}  // namespace tilesim
