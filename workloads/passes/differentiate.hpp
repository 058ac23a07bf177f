// The backward pass of a graph, from each operator's own gradient.
#pragma once

#include "workloads/graph/sharded_step.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// What a backward pass computes again: nothing, attention's scores, or each layer from its input.
enum class Recompute { none, selective, full };
constexpr auto names_of(Recompute /*unused*/) { return names("none", "selective", "full"); }

struct BackwardRules {
  Layout layout;
  Recompute recompute = Recompute::none;
  Accumulation accumulation = Accumulation::fused;
  DType gradient_dtype = DType::bf16;  // of the sums over micro-batches
  bool accumulates = false;            // there is a sum to add to
};

struct Backward {
  OpGraph graph;  // with the forward graph's tensors first, and its segments in reverse
  Bytes saved;    // by one forward pass, until this one
};

// Of a graph that is sharded and fused. Throws InputError for an operator that has no gradient.
Backward differentiate(const OpGraph& forward, const Stack& stack, const BackwardRules& rules);

}  // namespace tilesim
