// What a step keeps in memory.
#pragma once

#include <functional>
#include "workloads/graph/op_graph.hpp"

namespace tilesim {

struct MemoryUse {
  Bytes weights;
  Bytes kv_cache;
  Bytes activations;  // the most that are live at once
  EnumArray<Component, Bytes> weights_by_component{};
  std::vector<Tensor> housed = {};  // those that name their own homes, with the bytes of all their repeats
  Bytes housed_activations;         // by which the peak would fall without them

  Bytes gradients = {};
  Bytes optimizer = {};

  Bytes total() const { return weights + kv_cache + activations + gradients + optimizer; }
};

// The temporaries that an operator's kernels need while it runs. May be empty.
using Workspace = std::function<Bytes(const Operator&)>;

MemoryUse memory_use(const OpGraph& graph, const Workspace& workspace);

}  // namespace tilesim
