// What a step keeps in memory.
#pragma once

#include <functional>

#include "workloads/graph/transformer.hpp"

namespace tilesim {

struct MemoryUse {
  Bytes weights;
  Bytes kv_cache;
  Bytes activations;  // the most that are live at once
  EnumArray<Component, Bytes> weights_by_component{};
  std::vector<Tensor> housed = {};  // those that name their own homes, with the bytes of all their repeats
  Bytes housed_activations;         // by which the peak would fall without them

  Bytes total() const { return weights + kv_cache + activations; }
};

// The temporaries that an operator's kernels need while it runs. May be empty.
using Workspace = std::function<Bytes(const Operator&)>;

MemoryUse memory_use(const OpGraph& graph, const Workspace& workspace);

// What one shared level holds.
struct Holding {
  EnumArray<Role, Bytes> roles{};
  Bytes prefetch;  // the buffer
  Bytes reserve;   // that the runtime keeps for itself

  Bytes total() const {
    return roles[Role::weights] + roles[Role::kv_cache] + roles[Role::activations] + prefetch + reserve;
  }
};
using Holdings = PerSharedLevel<Holding>;

// What is pinned in a cache keeps its copy in main memory; what lives in a tier does not.
Holdings holdings_of(const MemoryUse& use, const Placement& placement, Bytes reserve,
                     const Hardware& hardware);

struct Capacity {
  MemoryUse use;
  Bytes reserve;
  bool fits = false;
  Holdings held{};
};

}  // namespace tilesim
