// The kernels that a stack runs for an operator: sometimes one, sometimes a chain with temporaries between
// them.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/graph/routing.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

// An operator that one kernel family runs: a GEMM, flash attention or a row operator.
struct Stage {
  Operator op;
  std::vector<ExpertLoad> groups = {};  // of a grouped GEMM
};

struct Expansion {
  std::vector<Stage> stages;
  Bytes workspace;  // the most that its temporaries hold at once
};

// A model's own code may run an operator differently from a benchmark that calls it directly.
enum class Caller { model, benchmark };

Expansion expand(const Operator& op, const Stack& stack, Caller caller);

}  // namespace tilesim
