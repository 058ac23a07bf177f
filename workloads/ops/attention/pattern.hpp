// Which keys each query visits, as data, and what follows from that by counting alone.
#pragma once

#include <optional>
#include <vector>

#include "workloads/ops/attention/attention.hpp"

namespace tilesim {

// Scores every block of keys against each query with a few small heads, and keeps the best.
struct Selector {
  Count keys = 0;    // that each query keeps
  Count heads = 64;  // 0 where an earlier layer has made the choice
  Count width = 128;
  std::optional<DType> dtype = {};  // of its queries and keys, if not the attention's
};

// Queries and keys are numbered by their place in the whole sequence, cached tokens included.
struct AttentionPattern {
  enum class Form {
    all,
    window,        // the first `sinks` keys and the last `window`
    strided,       // the last `stride` blocks, and those a multiple of `stride` back
    block_sparse,  // its own block, and each other with probability `density`
    lists,
    top_k,
    gathered  // what follows a top-k: each query is a sequence of its own, with keys from among `pool`
  };

  Form form = Form::all;
  std::optional<bool> causal = {};  // unset, the operator's own mask applies
  Count block = 1;
  Count sinks = 0;  // these two may also join block_sparse or top_k
  Count window = 0;
  Count stride = 0;
  double density = 1;
  std::vector<std::vector<Count>> key_blocks = {};  // for each query block, ascending
  Selector selector = {};
  Count pool = 0;
};

inline bool has_form(const Attention& shape, AttentionPattern::Form form) {
  return shape.pattern && shape.pattern->form == form;
}

// The same attention, with a pattern that `causal` and `window` can express put into those.
Attention simplified(Attention shape);

// Throws InputError unless the pattern gives a key to every query of these sequences.
void check_pattern(const Attention& shape);

// The most keys that a cache need keep of a sequence; 0 for all.
Count kept_keys(const AttentionPattern& pattern);

// By a query of top-k attention: those that it chooses, and any sinks and window.
inline Count attended_keys(const AttentionPattern& pattern) {
  return pattern.selector.keys + pattern.sinks + pattern.window;
}

// Query-key pairs that the pattern leaves, for one head of one sequence.
double pattern_pairs(const Attention& shape, const Sequences& sequences);

// What a run of queries visits together, in a kernel that skips only whole tiles of keys.
struct Coverage {
  double tiles = 0;
  double keys = 0;    // fetched
  double masked = 0;  // tiles that the mask cuts through
};

// The queries are counted from the first new token.
Coverage coverage(const Attention& shape, const Sequences& sequences, Count first, Count end, Count tile);

// The queries of a sequence that see more keys than a top-k keeps, with the mean number of blocks that each
// scores as their `kv_len`.
Sequences scored_by(const Attention& shape, const Sequences& sequences);

}  // namespace tilesim
