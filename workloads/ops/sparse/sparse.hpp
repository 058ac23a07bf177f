// The three kernels of sparse attention: score every key cheaply, keep the best, and attend to those alone.
#pragma once

#include "workloads/ops/interface/sized.hpp"

namespace tilesim {

inline constexpr Bytes kScore{4};
inline constexpr Bytes kKeyIndex{4};

// Equal sequences under a causal mask. `kv_len` includes the new tokens.
struct Scored {
  Count batch, q_len, kv_len;

  static Scored of(const SizedOp& shape) { return {shape.sizes[0], shape.sizes[1], shape.sizes[2]}; }
  double queries() const { return product(batch, q_len); }
  double mean_keys() const { return std::max(1.0, as_double(kv_len) - as_double(q_len - 1) / 2); }
  double pairs() const { return queries() * mean_keys(); }
  void check(Count kept = 0) const {
    if (kept > kv_len) throw InputError("top_k: {} is more than the {} keys", kept, kv_len);
    if (q_len > kv_len) throw InputError("kv_len: {} must include the {} new tokens", kv_len, q_len);
  }
};

// With `split`, a long row of keys is shared among blocks where cores would otherwise be idle.

// Reads the queries and the keys, and writes a score for each pair.
SizedOp index_scores(Scored rows, Count heads, Count head_dim, bool split, DType dtype);
// Reads the scores, and writes the places of the best.
SizedOp top_k_of(Scored rows, Count kept, bool split);
// Reads the queries, the cache and the lists of keys.
SizedOp sparse_mla(Scored rows, Count heads, Count kept, Count rank, Count rope_dim, DType dtype,
                   DType kv_dtype);

// The keys that all three begin with, and then `others`.
std::vector<SizedOperator::Key> scored_keys(std::initializer_list<SizedOperator::Key> others);
SizedOperator::Key split_key();

}  // namespace tilesim
