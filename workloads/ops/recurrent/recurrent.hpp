// Layers that keep a matrix of state for each head, in place of a cache that grows.
#pragma once

#include "workloads/ops/interface/sized.hpp"

namespace tilesim {

// For each token it decays the state, corrects it by an outer product of key and value, and applies the
// query. Reads queries and keys as one tensor, values, gates and the state; writes the output and the state.
struct DeltaRule {
  Count batch, seq, heads, key_heads, key_dim, value_dim;
  bool channel_gate;  // a decay for each channel of the key, and not one for the head
  bool fused;
  DType state_dtype;
  DType dtype;

  static DeltaRule of(const SizedOp& shape);
  SizedOp sized() const;
};

// Mamba-2's selective scan. Reads the input, B and C as one tensor, the steps and the state; writes the
// output and the state.
struct SsmScan {
  Count batch, seq, heads, head_dim, state_dim, groups, chunk;
  bool fused;
  DType state_dtype;
  DType dtype;

  static SsmScan of(const SizedOp& shape);
  SizedOp sized() const;
};

const OpType& delta_rule_type();
const OpType& ssm_scan_type();

}  // namespace tilesim
