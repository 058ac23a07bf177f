#include "hw_models/kernel/metrics.hpp"

#include <algorithm>

namespace tilesim {

void Metrics::add(const Metrics& other, double times) {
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

std::string_view Metrics::bound(const Hardware& hardware) const {
  const auto* wait = std::ranges::max_element(waits);
  const auto* level = std::ranges::max_element(level_waits);
  if (*level > *wait) return hardware.levels[static_cast<std::size_t>(level - level_waits.data())].name;
  return name_of(static_cast<Wait>(wait - waits.data()));
}

std::vector<std::pair<std::string_view, Seconds>> Metrics::ranked_waits(const Hardware& hardware) const {
  std::vector<std::pair<std::string_view, Seconds>> ranked;
  for (const Wait wait : all_values<Wait>()) ranked.emplace_back(name_of(wait), waits[wait]);
  for (std::size_t level = 0; level < hardware.levels.size(); ++level)
    ranked.emplace_back(hardware.levels[level].name, level_waits[level]);
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& wait) { return wait.second; });
  return ranked;
}

double Metrics::hit_rate(std::size_t level, const Hardware& hardware) const {
  // The last cache's misses go to main memory and to every tier.
  const std::size_t end = level + 1 == hardware.main_level() ? hardware.levels.size() : level + 2;
  Bytes missed;
  for (std::size_t next = level + 1; next < end; ++next) missed += traffic(next) - staged[next];
  return traffic(level) ? std::max(0.0, 1 - missed / traffic(level)) : 0;
}

}  // namespace tilesim
