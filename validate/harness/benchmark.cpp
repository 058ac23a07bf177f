#include "validate/harness/benchmark.hpp"

#include <algorithm>

namespace tilesim {

namespace {

bool ends_in_gemm(const Segment& segment) {
  return segment.ops.back().type().timed_as_gemm(segment.ops.back());
}

bool has_own_data(const OpGraph& graph, const Benchmark& benchmark) {
  return benchmark.activity_ops.empty() ||
         std::ranges::count(split(benchmark.activity_ops, ','), graph.segments.back().ops.back().name) > 0;
}

class BenchmarkHarness : public Harness {
 public:
  HostContext host_context(const OpGraph& graph, const Stack& stack, LaunchMode mode) const override {
    const Benchmark& benchmark = stack.benchmark;
    const bool gemm = ends_in_gemm(graph.segments.back());
    const OpType& type = graph.segments.back().ops.back().type();
    const double batched = calls_in_replay(benchmark, type.name);
    HostContext around{.closing_is_apart = false,
                       .steady = mode == LaunchMode::graph || (mode == LaunchMode::eager && benchmark.queued),
                       .repeats = gemm ? benchmark.gemm_repeats : benchmark.repeats * batched,
                       .activity = has_own_data(graph, benchmark) ? benchmark.activity : 1};
    if (mode == LaunchMode::eager) around.closing = benchmark.synchronise;
    const double calls = type.communicates ? benchmark.collectives_per_call : batched;
    if (mode == LaunchMode::graph) around.closing = gemm ? benchmark.gemm_gap : benchmark.replay / calls;
    if (around.steady) around.calling = benchmark.call_host / (gemm ? benchmark.gemms_per_call : calls);
    return around;
  }

  void prepare_caches(Residency& residency, const OpGraph& graph, const Segment& segment,
                      const Hardware& hardware, const Stack& stack, CacheState state) const override {
    const bool rotates = stack.benchmark.rotates_operands && ends_in_gemm(segment);
    if (state == CacheState::cold && !rotates) return;
    Harness::prepare_caches(residency, graph, segment, hardware, stack, CacheState::warm);
    if (!rotates) return;
    // Such a benchmark flushes nothing. It is cold when its sets of operands together outgrow the cache.
    const Bytes own = compulsory_bytes(segment.ops.back());
    const Bytes cache = state == CacheState::cold ? hardware.shared_levels().front().capacity : Bytes{};
    residency.age(std::max(own * stack.benchmark.gemms_per_call, cache) - own);
  }

  // This is how a profiler sees a kernel.
  bool runs_once(const Segment& segment, const Stack& stack, const Conditions& conditions) const override {
    return stack.benchmark.flushes && !(stack.benchmark.rotates_operands && ends_in_gemm(segment)) &&
           conditions.launch == LaunchMode::kernel && conditions.cache == CacheState::cold &&
           !conditions.sustained;
  }
};

}  // namespace

const Harness& benchmark_harness() {
  static const BenchmarkHarness harness;
  return harness;
}

}  // namespace tilesim
