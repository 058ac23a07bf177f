#include "workloads/simulation/result.hpp"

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
  for (const auto& [position, index] :
       std::ranges::equal_range(positions, kernel.position, {}, &KernelIndex::value_type::first)) {
    KernelResult& other = kernels[index];
    if (other.name == kernel.name && other.family == kernel.family && other.mapping == kernel.mapping)
      same = &other;
  }
  if (same == nullptr) {
    same = &kernels.emplace_back(kernel);
    same->count = 0;
    same->figures = {};
  }
  same->count += kernel.count * times;
  same->figures.add(kernel.figures, times);
  const double share = kernel.count * times / same->count;
  same->time += (kernel.time - same->time) * share;
  same->blocks += (kernel.blocks - same->blocks) * share;
  same->tasks += (kernel.tasks - same->tasks) * share;
  same->waves += (kernel.waves - same->waves) * share;
}

}  // namespace

void Figures::add(const Figures& other, double times) {
  time += other.time * times;
  busy += other.busy * times;
  flops += other.flops * times;
  issued_flops += other.issued_flops * times;
  vector_flops += other.vector_flops * times;
  compulsory += other.compulsory * times;
  sent += other.sent * times;
  energy += other.energy * times;
  for (const Wait wait : all_values<Wait>()) waits[wait] += other.waits[wait] * times;
  for (std::size_t level = 0; level < reads.size(); ++level) {
    reads[level] += other.reads[level] * times;
    writes[level] += other.writes[level] * times;
    staged[level] += other.staged[level] * times;
    level_energy[level] += other.level_energy[level] * times;
    level_waits[level] += other.level_waits[level] * times;
  }
}

std::string_view Figures::bound(const Hardware& hardware) const {
  const auto* wait = std::ranges::max_element(waits);
  const auto* level = std::ranges::max_element(level_waits);
  if (*level > *wait) return hardware.levels[static_cast<std::size_t>(level - level_waits.data())].name;
  return name_of(static_cast<Wait>(wait - waits.data()));
}

std::vector<std::pair<std::string_view, Seconds>> Figures::ranked_waits(const Hardware& hardware) const {
  std::vector<std::pair<std::string_view, Seconds>> ranked;
  for (const Wait wait : all_values<Wait>()) ranked.emplace_back(name_of(wait), waits[wait]);
  for (std::size_t level = 0; level < hardware.levels.size(); ++level)
    ranked.emplace_back(hardware.levels[level].name, level_waits[level]);
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& wait) { return wait.second; });
  return ranked;
}

double Figures::hit_rate(std::size_t level, const Hardware& hardware) const {
  // The last cache's misses go to main memory and to every tier.
  const std::size_t end = level + 1 == hardware.main_level() ? hardware.levels.size() : level + 2;
  Bytes missed;
  for (std::size_t next = level + 1; next < end; ++next) missed += traffic(next) - staged[next];
  return traffic(level) ? std::max(0.0, 1 - missed / traffic(level)) : 0;
}

void Result::add(const OpResult& op, double times) {
  auto same = std::ranges::find(ops, op.name, &OpResult::name);
  if (same == ops.end())
    same = ops.insert(same, {op.name, op.kind, op.component, 0, {}, op.mapping, {}, op.algorithm});
  const KernelIndex positions = positions_of(same->kernels);
  for (const KernelResult& kernel : op.kernels) add_kernel(same->kernels, positions, kernel, times);
  same->count += op.count * times;
  same->figures.add(op.figures, times);
  total.add(op.figures, times);
}

void Result::add(const Result& other, double times) {
  const Cycles before = total.time * clock;
  for (const OpResult& op : other.ops) add(op, times);
  clock = (before + other.total.time * other.clock * times) / total.time;
}

}  // namespace tilesim
