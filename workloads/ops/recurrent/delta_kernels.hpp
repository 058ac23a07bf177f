// The kernels of the gated delta rule: a decode step, a chain over chunks, and two fused forms.
#pragma once

#include "workloads/ops/recurrent/recurrent.hpp"

namespace tilesim {

// Of a prefill, token by token: a key and a query each meet the state, and one outer product joins it. A
// decode step has no matrix products.
inline Flops recurrence_flops(const DeltaRule& shape) {
  return {shape.seq == 1
              ? 0
              : product(2, 3, shape.batch, shape.seq, shape.heads, shape.key_dim, shape.value_dim)};
}

Kernels delta_kernels(const Operator& op, const Target& target);

// What its kernels keep in memory for each other.
Bytes delta_workspace(const DeltaRule& shape);

}  // namespace tilesim
