// What a step keeps in memory, and how far it could grow.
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

  Bytes total() const {
    return roles[Role::weights] + roles[Role::kv_cache] + roles[Role::activations] + prefetch;
  }
};
using Holdings = PerSharedLevel<Holding>;

// What is pinned in a cache keeps its copy in main memory; what lives in a tier does not.
Holdings holdings_of(const MemoryUse& use, const Placement& placement, const Hardware& hardware);

struct Capacity {
  MemoryUse use;
  bool fits = false;
  Count max_batch = 0;  // at this length; of a mixed batch, in whole copies of it
  Count max_context =
      0;  // tokens a sequence at this batch, cached or new; kMaxLength if memory sets no limit
  Holdings held{};
};

// Phase `generate` holds the KV cache of its last step and the activations of its prefill. `needed` is what
// counts against `available`, if not the total.
Capacity capacity_of(const Model& model, const Step& step, Bytes available,
                     const std::function<MemoryUse(const Step&)>& memory_of,
                     const std::function<Bytes(const MemoryUse&)>& needed = &MemoryUse::total);

}  // namespace tilesim
