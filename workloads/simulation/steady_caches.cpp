#include "workloads/simulation/steady_caches.hpp"

#include <algorithm>

#include "workloads/kernels/declaration.hpp"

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

}  // namespace

void prepare_caches(Residency& residency, const OpGraph& graph, const Segment& segment,
                    const Hardware& hardware, const Benchmark& benchmark, const Conditions& conditions) {
  const bool alone = conditions.caller == Caller::benchmark;
  const bool rotates = alone && benchmark.rotates_operands && timed_as_gemm(segment.ops.back().shape);
  const bool warm = conditions.cache == CacheState::warm || rotates;
  if (!warm && alone) return;

  const Bytes elsewhere = touched_elsewhere(graph, segment);
  for (const Operator& op : segment.ops) {
    const Bytes touched = compulsory_bytes(op);
    residency.age(touched);
    for (const auto* uses : {&op.reads, &op.writes}) {
      for (const Use& use : *uses) {
        const bool reused = graph.tensors[use.tensor].role == Role::activations;
        if (reused || warm) residency.record({use.tensor, use.bytes, touched}, reused ? Bytes{} : elsewhere);
      }
    }
  }
  if (!rotates) return;

  // Such a benchmark flushes nothing. It is cold when its sets of operands together outgrow the cache.
  const Bytes own = compulsory_bytes(segment.ops.back());
  const Bytes cache =
      conditions.cache == CacheState::cold ? hardware.shared_levels().front().capacity : Bytes{};
  residency.age(std::max(own * benchmark.gemms_per_call, cache) - own);
}

}  // namespace tilesim
