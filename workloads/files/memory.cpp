// What a workload file keeps in a device's memory.
#include "workloads/files/workload_file.hpp"

namespace tilesim {
namespace {

MemoryUse stage_memory(const ShardedStep& step, std::size_t kind, const Workspace& workspace) {
  MemoryUse whole;
  std::vector<Tensor> caches;
  Bytes kv_cache;
  for (const MicroBatches& equal : step.micro_batches) {
    const OpGraph& graph = equal.graphs[kind];
    MemoryUse use = memory_use(graph, workspace);
    use.activations *= as_double(graph.copies);
    use.housed_activations *= as_double(graph.copies);
    kv_cache += use.kv_cache * product(equal.count, graph.copies);
    for (Tensor& tensor : use.housed) {
      if (tensor.role == Role::activations) tensor.bytes *= as_double(graph.copies);
      if (tensor.role == Role::kv_cache)
        caches.emplace_back(tensor).bytes *= product(equal.count, graph.copies);
    }
    if (use.weights + use.activations >= whole.weights + whole.activations) whole = std::move(use);
  }
  whole.kv_cache = kv_cache;
  std::erase_if(whole.housed, [](const Tensor& tensor) { return tensor.role == Role::kv_cache; });
  whole.housed.insert(whole.housed.end(), caches.begin(), caches.end());
  return whole;
}

}  // namespace

MemoryUse memory_use(const WorkloadFile& file, const Workspace& workspace) {
  // A trace does not say which of its operands were the same tensor.
  if (!file.recorded.empty()) return {};
  std::vector<MemoryUse> kinds(file.passes.front().step.micro_batches.front().graphs.size());
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    MemoryUse& fullest = kinds[kind];
    Bytes activations;
    for (const WorkloadFile::Pass& pass : file.passes) {
      MemoryUse use = stage_memory(pass.step, kind, workspace);
      activations = std::max(activations, use.activations);
      if (use.weights + use.kv_cache >= fullest.weights + fullest.kv_cache) fullest = std::move(use);
    }
    fullest.activations = activations;
  }
  return *std::ranges::max_element(kinds, {}, &MemoryUse::total);
}

}  // namespace tilesim
