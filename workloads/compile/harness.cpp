#include "workloads/compile/harness.hpp"

#include <algorithm>

namespace tilesim {

namespace {

// The weights and KV cache that the whole graph touches outside one repeat of this segment.
Bytes touched_elsewhere(const OpGraph& graph, const Segment& here) {
  Bytes total;
  for (const Segment& segment : graph.segments) {
    const double repeats = std::max(0.0, segment.repeats - (&segment == &here ? 1 : 0));
    for (const Operator& op : segment.ops) {
      for (const Use& use : op.reads) {
        if (graph.tensors[use.tensor].role != Role::activations) total += use.bytes * repeats;
      }
    }
  }
  return total;
}

// What is updated in place takes its room in a cache once.
Bytes distinct_bytes(const Operator& op) {
  Bytes total = compulsory_bytes(op);
  for (const Use& write : op.writes) {
    const auto same = [&](const Use& read) {
      return read.tensor == write.tensor && read.offset == write.offset && read.bytes == write.bytes;
    };
    if (std::ranges::any_of(op.reads, same)) total -= write.bytes;
  }
  return total;
}

}  // namespace

HostContext Harness::host_context(const OpGraph& graph, const Stack& stack, LaunchMode mode) const {
  // A layer alone stands for one among many.
  HostContext around{.steady = graph.segments.size() == 1};
  if (mode != LaunchMode::kernel && graph.sampled > 0 && stack.host_in_series)
    around.closing = stack.step_host + stack.serving.sequence_host * product(graph.sampled, graph.copies);
  return around;
}

// Every repeat uses the same buffers for its activations, but its weights and KV cache come round again only
// after all the rest has passed.
void Harness::prepare_caches(Residency& residency, const OpGraph& graph, const Segment& segment,
                             const Hardware& /*hardware*/, const Stack& /*stack*/, CacheState state) const {
  const bool warm = state == CacheState::warm;
  const Bytes elsewhere = warm ? touched_elsewhere(graph, segment) : Bytes{};
  for (const Operator& op : segment.ops) {
    const Bytes touched = distinct_bytes(op);
    residency.age(touched);
    for (const auto* uses : {&op.reads, &op.writes}) {
      for (const Use& use : *uses) {
        const bool reused = graph.tensors[use.tensor].role == Role::activations;
        if (reused || warm) residency.record({use.tensor, use.bytes, touched}, reused ? Bytes{} : elsewhere);
      }
    }
  }
}

const Harness& harness_of(const Conditions& conditions) {
  static const Harness engine;
  if (conditions.caller == Caller::model) return engine;
  if (conditions.benchmarks == nullptr) throw std::logic_error("a benchmark has no harness");
  return *conditions.benchmarks;
}

}  // namespace tilesim
