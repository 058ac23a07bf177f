// Attention without a score matrix: prefill, split-KV decode, windows and latent attention are one kernel.
#pragma once
#include "workloads/ops/attention/attention.hpp"

namespace tilesim {

FlashKind flash_kind(const Attention& shape);

class FlashKernel {
 public:
  FlashKernel(const Operator& op, const Hardware& hardware, const Stack& stack, FlashKind kind);

  // Whether this is a prefill kernel with so few queries over so long a cache that they fill neither its
  // tiles nor the cores. The decode kernel, which packs heads and splits keys, may then be the faster.
  bool has_few_queries() const;

  // The library's published choice and what a changed core makes of it, or all that a tuned library would
  // try. Throws InputError if nothing fits.
  std::vector<Mapping> candidates(const Mapping& pins) const;

  Kernels declare(const Mapping& mapping) const;

 private:
  static constexpr Count kMostSplits = 128;

  // Which key tiles the query tiles visit.
  struct Visits {
    Grid grid;              // in key tiles
    double tiles = 0;       // query tiles, before any split
    double keys = 0;        // fetched by all blocks together
    double masked = 0;      // visits that the mask cuts through
    double split_rows = 0;  // partial output rows
    Raster raster;          // its columns are the KV heads, or their parts, that are launched together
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
  std::vector<Mapping> tuned_candidates(const Mapping& pins) const;
  std::vector<Mapping> refitted(const FlashKernel& original, const Mapping& pins) const;
  void offer_larger(const FlashKernel& original, const Mapping& published, const Mapping& pins,
                    std::vector<Mapping>& found) const;
  void offer_pieces(const Mapping& published, std::vector<Mapping>& found) const;
  void offer_fewer_resident(Mapping mapping, std::vector<Mapping>& found) const;
  Count fitting(const Mapping& mapping) const;
  double row_pieces(const Mapping& mapping) const;
  Count keys_walked(const Sequences& sequences, const Mapping& mapping) const;
  Count heads_together() const;
  Visits visits(const Mapping& mapping) const;
  Visits visits_in_pieces(const Mapping& mapping) const;
  void add_arithmetic(Kernel& kernel, const Visits& visited) const;
  void add_keys(Kernel& kernel, const Visits& visited) const;
  void add_gathered_keys(Kernel& kernel, const Visits& visited) const;

  const Operator& op_;
  const Attention& shape_;
  const Hardware& hardware_;
  const Stack& stack_;
  Count longest_query_;
  FlashKind kind_;
  const FlashLibrary& library_;
  Count packed_;  // query heads that share a tile
};

// Of the kernels that the stack has for this attention, the fastest, with its mapping chosen.
Kernels choose_flash(const Operator& op, const Target& target);

}  // namespace tilesim
