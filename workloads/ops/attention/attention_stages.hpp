// Attention as engines run it: flash kernels, or two GEMMs around a softmax, after any selection of keys.
#pragma once

#include "workloads/ops/rows/chain.hpp"

namespace tilesim {

Expansion expand_attention(const Operator& op, const Stack& stack, Caller caller);

}  // namespace tilesim
