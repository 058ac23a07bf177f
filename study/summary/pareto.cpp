#include "study/summary/pareto.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tilesim {

ParetoFront::ParetoFront(const Columns& columns, Objectives objectives) : objectives_(std::move(objectives)) {
  const std::optional<std::size_t> feasible = find_column(columns, "feasible");
  if (!feasible) throw InputError("the front needs a column named 'feasible'");
  feasible_ = *feasible;
}

void ParetoFront::add(Row row) {
  Entry entry{{}, added_++};
  if (number_in(row.at(feasible_)).value_or(0) == 0) return;
  for (const Objective& objective : objectives_) {
    const std::optional<double> value = objective.value_in(row);
    entry.costs.push_back(!value ? HUGE_VAL : objective.maximised ? -*value : *value);
  }
  entry.costs.resize(std::max<std::size_t>(entry.costs.size(), 3));
  entry.row = std::move(row);
  entries_.push_back(std::move(entry));
  if (entries_.size() < prune_at_) return;
  prune();
  prune_at_ = std::max(prune_at_, 2 * entries_.size());
}

// In order of the first cost, a row survives if it lies under the staircase that the earlier ones make in the
// next two (Kung, Luccio and Preparata 1975). With further costs, so may one that does not.
void ParetoFront::prune() {
  std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
    return a.costs != b.costs ? a.costs < b.costs : a.position < b.position;
  });
  std::map<double, double> staircase;
  std::size_t kept = 0;
  for (Entry& entry : entries_) {
    const double second = entry.costs[1];
    const double third = entry.costs[2];
    const auto beats = [&](const Entry& other) {
      return std::ranges::equal(other.costs, entry.costs, std::less_equal{});
    };
    auto step = staircase.upper_bound(second);
    if (step == staircase.begin() || std::prev(step)->second > third) {
      while (step != staircase.end() && step->second >= third) step = staircase.erase(step);
      staircase[second] = third;
    } else if (entry.costs.size() == 3 || std::ranges::any_of(std::span(entries_).first(kept), beats)) {
      continue;
    }
    std::swap(entries_[kept++], entry);
  }
  entries_.resize(kept);
}

std::vector<Count> ParetoFront::members() {
  prune();
  std::vector<Count> positions;
  positions.reserve(entries_.size());
  for (const Entry& entry : entries_) positions.push_back(entry.position);
  return positions;
}

std::vector<Row> ParetoFront::rows() && {
  prune();
  std::vector<Row> kept;
  kept.reserve(entries_.size());
  for (Entry& entry : entries_) kept.push_back(std::move(entry.row));
  return kept;
}

}  // namespace tilesim
