#include "workloads/graph/memory_use.hpp"

#include <algorithm>

namespace tilesim {
namespace {

// When an activation tensor holds a value, by the positions of a segment's operators.
struct Lifetime {
  std::ptrdiff_t inherited_until = -1;  // the last use of the value that the segment found in it
  std::ptrdiff_t born = -1;             // the first write that does not build on that value
  std::ptrdiff_t last_use = -1;
  bool written = false;

  bool used() const { return written || inherited_until >= 0; }
};

Bytes peak_activations(const OpGraph& graph, const Segment& segment, const Workspace& workspace,
                       bool with_housed = true) {
  std::vector<Lifetime> lifetimes(graph.tensors.size());
  for (std::ptrdiff_t position = 0; const Operator& op : segment.ops) {
    for (const Use& use : op.reads) {
      if (graph.tensors[use.tensor].role != Role::activations) continue;
      Lifetime& lifetime = lifetimes[use.tensor];
      (lifetime.born < 0 ? lifetime.inherited_until : lifetime.last_use) = position;
    }
    for (const Use& use : op.writes) {
      if (graph.tensors[use.tensor].role != Role::activations) continue;
      Lifetime& lifetime = lifetimes[use.tensor];
      if (lifetime.born < 0 && lifetime.inherited_until < position) lifetime.born = position;
      lifetime.last_use = position;
      lifetime.written = true;
    }
    ++position;
  }
  // A tensor is live for at most two stretches, so only their ends are marked.
  const std::ptrdiff_t count = std::ssize(segment.ops);
  std::vector<Bytes> changes(segment.ops.size() + 1);
  for (TensorId tensor = 0; tensor < lifetimes.size(); ++tensor) {
    const Lifetime& lifetime = lifetimes[tensor];
    if (!lifetime.used() || !(with_housed || graph.tensors[tensor].homes.empty())) continue;
    const auto hold = [&](std::ptrdiff_t first, std::ptrdiff_t end) {
      changes[first] += graph.tensors[tensor].bytes;
      changes[end] -= graph.tensors[tensor].bytes;
    };
    // What a segment both inherits and writes, it hands on to its next repeat.
    const bool handed_on = lifetime.inherited_until >= 0 && lifetime.written;
    hold(0, handed_on && lifetime.born < 0 ? count : lifetime.inherited_until + 1);
    if (lifetime.born >= 0) hold(lifetime.born, handed_on ? count : lifetime.last_use + 1);
  }
  Bytes live;
  Bytes peak;
  for (std::size_t position = 0; position < segment.ops.size(); ++position) {
    live += changes[position];
    peak = std::max(peak, live + (workspace ? workspace(segment.ops[position]) : Bytes{}));
  }
  return peak;
}

}  // namespace

MemoryUse memory_use(const OpGraph& graph, const Workspace& workspace) {
  MemoryUse use;
  std::vector<bool> counted(graph.tensors.size());
  for (const Segment& segment : graph.segments) {
    use.activations = std::max(use.activations, peak_activations(graph, segment, workspace));
    for (const Operator& op : segment.ops) {
      for (const auto* uses : {&op.reads, &op.writes}) {
        for (const Use& named : *uses) {
          const Tensor& tensor = graph.tensors[named.tensor];
          if (counted[named.tensor]) continue;
          counted[named.tensor] = true;
          if (!tensor.homes.empty())
            use.housed.emplace_back(tensor).bytes *= tensor.role == Role::activations ? 1 : segment.repeats;
          if (tensor.role == Role::kv_cache) use.kv_cache += tensor.bytes * segment.repeats;
          if (tensor.role == Role::gradients) use.gradients += tensor.bytes * segment.repeats;
          if (tensor.role == Role::optimizer) use.optimizer += tensor.bytes * segment.repeats;
          if (tensor.role == Role::weights)
            use.weights_by_component[op.component] += tensor.bytes * segment.repeats;
        }
      }
    }
  }
  for (const Bytes part : use.weights_by_component) use.weights += part;
  if (use.housed.empty()) return use;
  Bytes others;
  for (const Segment& segment : graph.segments)
    others = std::max(others, peak_activations(graph, segment, workspace, false));
  use.housed_activations = use.activations - others;
  return use;
}

}  // namespace tilesim
