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

  Bytes total() const { return weights + kv_cache + activations; }
};

// The temporaries that an operator's kernels need while it runs. May be empty.
using Workspace = std::function<Bytes(const Operator&)>;

MemoryUse memory_use(const OpGraph& graph, const Workspace& workspace);

struct Capacity {
  MemoryUse use;
  bool fits = false;
  Count max_batch = 0;  // at this length; of a mixed batch, in whole copies of it
  Count max_context =
      0;  // tokens a sequence at this batch, cached or new; kMaxLength if memory sets no limit
};

// Phase `generate` holds the KV cache of its last step and the activations of its prefill.
Capacity capacity_of(const Model& model, const Step& step, Bytes available,
                     const std::function<MemoryUse(const Step&)>& memory_of);

}  // namespace tilesim
