#include "study/summary/objectives.hpp"

#include <algorithm>

namespace tilesim {
namespace {

constexpr std::string_view kTokenRate = "tokens_per_s";

std::size_t column_of(const Columns& columns, std::string_view name) {
  if (const std::optional<std::size_t> found = find_column(columns, name)) return *found;
  std::vector<std::string> known;
  for (const Column& column : columns) {
    if (column.type != CellType::text) known.push_back(column.name);
  }
  throw unknown_name("column", name, known);
}

// Every device of a point costs its energy, its area and its dollars.
Objective chosen_objective(const Columns& columns, std::string_view text) {
  std::string name = lower(trim(text));
  const bool directed = name.starts_with("max:") || name.starts_with("min:");
  const bool maximised = directed
                             ? name.starts_with("max:")
                             : name.find(kTokenRate) != std::string::npos || name.ends_with("max_batch") ||
                                   name.ends_with("slo_attainment") || name.ends_with("mfu");
  if (directed) name = trim(name.substr(name.find(':') + 1));
  const std::size_t column = column_of(columns, name);
  if (columns[column].type == CellType::text) throw InputError("{} is not a column of numbers", name);
  Objective objective{name, column, maximised};
  if (name == "energy_j" || name == "area_mm2" || name == "cost_usd")
    objective.times = column_of(columns, "devices");
  return objective;
}

// The varied keys come before the results.
bool varies_work(const Columns& columns) {
  const auto of_work = [](std::string_view key) {
    key = key.substr(key.rfind('.') + 1);
    return std::ranges::count(names("batch", "seq", "context", "out_len", "requests", "phase", "op", "m", "n",
                                    "k", "q_len", "kv_len", "heads", "head_dim", "tokens"),
                              key) > 0;
  };
  return std::ranges::any_of(columns.begin(), std::ranges::find(columns, "time_us", &Column::name), of_work,
                             &Column::name);
}

// Time and energy alone would always favour the least work.
Objectives usual_objectives(const Columns& columns) {
  Objectives all;
  if (find_column(columns, "goodput_tokens_per_s")) {
    for (const char* name : {"goodput_tokens_per_s", "tpot_us", "area_mm2"})
      all.push_back(chosen_objective(columns, name));
    return all;
  }
  for (const char* name : {"time_us", "energy_j", "area_mm2"}) all.push_back(chosen_objective(columns, name));
  if (!varies_work(columns)) return all;
  Objective& energy = all[1];
  if (find_column(columns, kTokenRate)) {
    energy = chosen_objective(columns, "energy_per_token_j");
  } else if (const std::optional<std::size_t> flops = find_column(columns, "flops")) {
    energy = {"energy_per_flop_j", energy.column, false, energy.times, flops};
    all.push_back({"flops_per_us", *flops, true, std::nullopt, all.front().column});
  }
  for (const Column& column : columns) {
    if (column.name.ends_with(kTokenRate) && !column.name.ends_with("steady_tokens_per_s"))
      all.push_back(chosen_objective(columns, column.name));
  }
  return all;
}

}  // namespace

std::optional<double> Objective::value_in(const Row& row) const {
  std::optional<double> value = number_in(row.at(column));
  if (value && times) *value *= number_in(row.at(*times)).value_or(1);
  // An operator without products has only its whole energy to go by.
  if (const double units = per ? number_in(row.at(*per)).value_or(0) : 0; value && units > 0) *value /= units;
  return value;
}

Objectives objectives_of(const Columns& columns, const std::vector<std::string>& chosen) {
  constexpr std::size_t kMost = 16;
  if (chosen.empty()) return usual_objectives(columns);
  if (chosen.size() > kMost) throw InputError("{} are more than the limit, {}", chosen.size(), kMost);
  Objectives all;
  for (const std::string& text : chosen) all.push_back(chosen_objective(columns, text));
  return all;
}

}  // namespace tilesim
