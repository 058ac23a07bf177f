#include "workloads/compile/result.hpp"

#include <algorithm>

#include "support/small_vector.hpp"

namespace tilesim {
namespace {

using KernelIndex = SmallVector<std::pair<std::size_t, std::size_t>, 16>;

// Each kernel's position and index, sorted. Standard attention launches kernels for every sequence of a
// batch.
KernelIndex positions_of(const std::vector<KernelResult>& kernels) {
  KernelIndex positions;
  for (const KernelResult& kernel : kernels) positions.emplace_back(kernel.position, positions.size());
  std::ranges::sort(positions);
  return positions;
}

// Launches that differ only in their size, as from one decode step to the next, count as one kernel.
void add_kernel(std::vector<KernelResult>& kernels, const KernelIndex& positions, const KernelResult& kernel,
                double times) {
  KernelResult* same = nullptr;
  for (auto at = std::ranges::lower_bound(positions, kernel.position, {}, &KernelIndex::value_type::first);
       at != positions.end() && at->first == kernel.position; ++at) {
    KernelResult& other = kernels[at->second];
    if (other.name == kernel.name && other.family == kernel.family && other.mapping == kernel.mapping)
      same = &other;
  }
  if (same == nullptr) {
    same = &kernels.emplace_back(kernel);
    same->count = 0;
    same->metrics = {};
  }
  same->count += kernel.count * times;
  same->metrics.add(kernel.metrics, times);
  const double share = kernel.count * times / same->count;
  same->time += (kernel.time - same->time) * share;
  same->blocks += (kernel.blocks - same->blocks) * share;
  same->tasks += (kernel.tasks - same->tasks) * share;
  same->waves += (kernel.waves - same->waves) * share;
}

}  // namespace

void Result::add(const OpResult& op, double times) {
  auto same = std::ranges::find(ops, op.name, &OpResult::name);
  if (same == ops.end())
    same = ops.insert(same,
                      {op.name, op.kind, op.component, 0, {}, op.mapping, {}, op.provenance, op.algorithm});
  const KernelIndex positions = positions_of(same->kernels);
  for (const KernelResult& kernel : op.kernels) add_kernel(same->kernels, positions, kernel, times);
  same->count += op.count * times;
  same->metrics.add(op.metrics, times);
  total.add(op.metrics, times);
}

void Result::add(const Result& other, double times) {
  const Cycles before = total.time * clock;
  for (const OpResult& op : other.ops) add(op, times);
  clock = (before + other.total.time * other.clock * times) / total.time;
}

}  // namespace tilesim
