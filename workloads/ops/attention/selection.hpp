// The kernels of top-k attention: score the keys, keep the best, and attend to those.
#pragma once

#include "workloads/ops/attention/attention.hpp"
#include "workloads/ops/rows/chain.hpp"

namespace tilesim {

// Adds the selector's kernels, and returns the lists of chosen blocks: none if no query has a choice to make.
// The operator's last two reads, if it has four or more, are the selector's queries and its cache.
Use add_selector(Chain& chain, const Operator& op);

// Adds attention for the queries that choose their keys. Returns the sequences of those that see them all.
std::vector<Sequences> add_gathered_attention(Chain& chain, const Operator& op, const Use& chosen,
                                              const Stack& stack);

// Selectors score a run of queries at a time, into a buffer that they use again.
inline constexpr Bytes kScoreBuffer{0x1p30};

}  // namespace tilesim
