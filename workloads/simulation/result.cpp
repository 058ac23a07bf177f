#include "workloads/simulation/result.hpp"

#include <algorithm>

namespace tilesim {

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

void Result::add(const OpResult& op, double times) {
  auto same = std::ranges::find(ops, op.name, &OpResult::name);
  if (same == ops.end())
    same = ops.insert(same, {op.name, op.kind, op.component, 0, {}, op.mapping, op.kernels, op.algorithm});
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
