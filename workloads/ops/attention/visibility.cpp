// How many keys a mask leaves.
#include "workloads/ops/attention/attention.hpp"

#include <algorithm>
#include <cmath>

#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {
namespace {

// The mask as it applies to these sequences alone, so that the cost does not grow with the rest of the batch.
Attention mask_of(const Attention& attention, const Sequences& sequences) {
  return simplified({.sequences = {sequences},
                     .causal = attention.causal,
                     .window = attention.window,
                     .algorithm = attention.algorithm,
                     .pattern = attention.pattern});
}

}  // namespace

double visible_pairs(const Attention& attention, const Sequences& sequences) {
  if (attention.pattern) {
    const Attention plain = mask_of(attention, sequences);
    return plain.pattern ? pattern_pairs(plain, sequences) : visible_pairs(plain, sequences);
  }
  const Count span = attention.window > 0 ? std::min(attention.window, sequences.kv_len) : sequences.kv_len;
  if (!attention.causal) return product(sequences.q_len, span);
  // The token at position p sees min(p, span) keys: a triangle, then a band.
  const auto up_to = [&](Count position) {
    const Count side = std::min(position, span);
    return product(side, side + 1) / 2 + product(position - side, span);
  };
  return up_to(sequences.kv_len) - up_to(sequences.kv_len - sequences.q_len);
}

Count visible_keys(const Attention& attention, const Sequences& sequences) {
  if (attention.pattern) {
    const Attention plain = mask_of(attention, sequences);
    if (!plain.pattern) return visible_keys(plain, sequences);
    // Standard attention multiplies every key that is kept.
    if (plain.algorithm == AttentionAlgorithm::standard && kept_keys(*plain.pattern) == 0)
      return sequences.kv_len;
    return std::llround(coverage(plain, sequences, 0, sequences.q_len, 1).keys);
  }
  if (attention.window == 0) return sequences.kv_len;
  return std::min(sequences.kv_len, sequences.q_len + attention.window - 1);
}

}  // namespace tilesim
