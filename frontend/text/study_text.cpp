#include "frontend/text/study_text.hpp"

#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"
#include "hw_models/devices/area.hpp"

namespace tilesim {
namespace {

// The named columns, where there are such. Past the first `keys` of them, numbers have three digits.
std::string rows_text(const Columns& columns, const std::vector<Row>& rows,
                      const std::vector<std::string>& names, std::size_t keys) {
  std::vector<std::size_t> shown;
  std::vector<std::string> headings;
  for (const std::string& name : names) {
    const std::optional<std::size_t> column = find_column(columns, name);
    if (!column) continue;
    shown.push_back(*column);
    headings.push_back(columns[*column].type == CellType::text ? name : '>' + name);
  }
  TextTable table(headings);
  for (const Row& row : rows) {
    std::vector<std::string> cells;
    for (const std::size_t column : shown) {
      const auto* number = std::get_if<double>(&row[column]);
      cells.push_back(number != nullptr && cells.size() >= keys ? rounded_text(*number)
                                                                : value_in_words(text_in(row[column])));
    }
    table.add(std::move(cells));
  }
  return table.text();
}

// A cell of a ranking: a time in the unit that suits it, and of a note on memory only its verdict.
std::string ranked_text(const LayoutRanking& ranking, const Row& row, const std::string& name) {
  const Cell& cell = row[find_column(ranking.columns, name).value()];
  const std::string text = text_in(cell);
  if (name == "note") return text.starts_with("does not fit") ? "does not fit" : text;
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return text.empty() ? "-" : text;
  if (name == "mfu") return fmt::format("{:.1f}%", 100 * *number);
  return name.ends_with("_us") ? rounded_text(microseconds(*number)) : rounded_text(*number);
}

std::string layouts_table(const LayoutRanking& ranking, bool trains) {
  // Columns and their headings.
  Settings shown{
      {"tp", ">tp"}, {"pp", ">pp"}, {"dp", ">dp"}, {"ep", ">ep"}, {"micro_batches", ">micro-batches"}};
  const Settings of_training{{"zero", ">zero"},
                             {"recompute", "recompute"},
                             {"interleave", ">interleave"},
                             {"time_us", ">time"},
                             {"mfu", ">MFU"}};
  const Settings of_inference{{"batch", ">batch"},  {"steady_tokens_per_s", ">tokens/s"},
                              {"time_us", ">time"}, {"ttft_us", ">TTFT"},
                              {"tpot_us", ">TPOT"}, {"bound", "bound"}};
  for (const Setting& column : trains ? of_training : of_inference) {
    if (find_column(ranking.columns, column.first)) shown.push_back(column);
  }
  shown.emplace_back("note", "note");
  std::vector<std::string> headings;
  std::ranges::transform(shown, std::back_inserter(headings), &Setting::second);
  TextTable table(headings);
  for (const Row& row : ranking.rows) {
    std::vector<std::string> cells;
    cells.reserve(shown.size());
    for (const Setting& column : shown) cells.push_back(ranked_text(ranking, row, column.first));
    table.add(std::move(cells));
  }
  return table.text();
}

std::string gain_text(const Sensitivity::Change& change) {
  if (!change.note.empty()) return "-";
  const double percent = 100 * (change.speedup - 1);
  return std::abs(percent) < 0.05 ? "0.0%" : fmt::format("{:+.1f}%", percent);
}

}  // namespace

std::string sweep_text(const Study& study, const Overview& overview, const std::string& file) {
  std::string out =
      wrapped(fmt::format("{} points in {}; {} feasible.", overview.points, file, overview.feasible));
  if (overview.front.empty()) return out;
  std::vector<std::string> objectives;
  for (const Objective& objective : study.objectives()) objectives.push_back(objective.name);
  const std::string part = std::ssize(overview.front) < overview.front_size
                               ? fmt::format(", of which {} are shown", overview.front.size())
                               : "";
  out += '\n' +
         wrapped(fmt::format("The Pareto front over {} has {}{}:", join(objectives, ", "),
                             overview.front_size, part)) +
         '\n';
  std::vector<std::string> names = study.keys();
  names.insert(names.end(), {"time_us", "bound", "energy_j", "area_mm2", "tokens_per_s"});
  for (const std::string& name : objectives) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return out + rows_text(study.columns(), overview.front, names, study.keys().size());
}

std::string sensitivity_text(const Sensitivity& found) {
  const Area area = area_of(found.baseline.setup.device.hardware);
  std::string out =
      found.workloads.empty()
          ? wrapped(title_of(found.baseline)) + wrapped(verdict_of(found.baseline))
          : wrapped(fmt::format("The mix of {} takes {} on {}.", join(found.workloads, ", "),
                                rounded_text(found.time), found.baseline.setup.device.hardware.name));
  const bool held = !found.hold_area.empty();
  TextTable table({"resource", "now", ">speed at x1.1", ">adds, mm2", ">speed at x2", ">adds, mm2",
                   held ? '>' + found.hold_area + " at x2" : ">per 1% of area", "bound at x2"});
  for (const auto& [key, value, changes] : found.resources) {
    const auto& [some, twice] = changes;
    const auto added = [](const Sensitivity::Change& change) {
      return change.added_area > Area{1e-6} ? fmt::format("{:.1f}", change.added_area.value) : "-";
    };
    const bool costs = twice.added_area > Area{1e-6};
    table.add({key, value, gain_text(some), added(some), gain_text(twice), added(twice),
               !costs ? "-"
               : held ? twice.held
                      : fmt::format("{:.2f}%", (twice.speedup - 1) / (twice.added_area / area)),
               !twice.note.empty()                           ? twice.note
               : twice.fits && !found.baseline.capacity.fits ? twice.bound + "; now fits"
                                                             : twice.bound});
  }
  out += '\n' + table.text() + '\n';
  return out + wrapped(fmt::format("The chip has {:.0f} mm2, and its parts' areas are rough. {} A latency is "
                                   "divided by the factor.",
                                   area.value,
                                   held ? fmt::format("What a change adds, {} gives up.", found.hold_area)
                                        : "\"Per 1% of area\" is the gain at x2 over its cost."));
}

std::string optimum_text(const Study& study, const std::vector<Row>& rows) {
  constexpr std::size_t kShown = 10;
  const std::size_t feasible = find_column(study.columns(), "feasible").value();
  const Objective& objective = study.objectives().front();
  const bool found = rows.front()[feasible] == Cell(true);
  std::vector<Row> best;
  for (const Row& row : rows) {
    if (best.size() < kShown && row[feasible] == Cell(found)) best.push_back(row);
  }
  std::vector<std::string> names = study.keys();
  for (const std::string& name :
       {objective.name, std::string("time_us"), std::string("bound"), std::string("area_mm2"),
        std::string("mean_power_w"), std::string("cost_usd")}) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (!found) names.emplace_back("note");
  return fmt::format("It tried {} of {} points. {}:\n\n{}", rows.size(), study.size(),
                     found ? fmt::format("The feasible ones with the {} {}",
                                         objective.maximised ? "most" : "least", objective.name)
                           : "None is feasible; the nearest",
                     rows_text(study.columns(), best, names, study.keys().size()));
}

std::string layouts_text(const LayoutRanking& ranking) {
  std::string out;
  const auto cell = [&](const char* name) {
    return ranking.rows.front()[*find_column(ranking.columns, name)];
  };
  const bool trains = find_column(ranking.columns, "mfu").has_value();
  if (cell("feasible") == Cell(true)) {
    std::string flags;
    for (const char* key : {"tp", "pp", "dp", "ep", "micro_batches", "batch"}) {
      if (cell(key) != Cell(Count{1}) ||
          (key == std::string_view("micro_batches") && cell("pp") != Cell(Count{1})))
        flags += fmt::format(" --{} {}", key, text_in(cell(key)));
    }
    if (trains) {
      flags += fmt::format(" --zero {} --recompute {}", text_in(cell("zero")), text_in(cell("recompute")));
      if (cell("interleave") != Cell(Count{1})) flags += " --interleave " + text_in(cell("interleave"));
      if (cell("sequence_parallel") == Cell(true)) flags += " --sequence-parallel on";
    }
    std::ranges::replace(flags, '_', '-');
    const bool decodes = find_column(ranking.columns, "tpot_us") && !find_column(ranking.columns, "ttft_us");
    out += fmt::format("The best is{}: {} tokens/s, and {} a {}.",
                       flags.empty() ? " one sequence on one device" : flags,
                       rounded_text(*number_in(cell("steady_tokens_per_s"))),
                       rounded_text(microseconds(*number_in(cell(decodes ? "tpot_us" : "time_us")))),
                       decodes ? "token" : "step");
    out = wrapped(out) + '\n';
  }
  return out + layouts_table(ranking, trains);
}

std::string plans_text(const LayoutRanking& ranking) {
  const auto in = [&](const Row& row, const char* name) { return row[*find_column(ranking.columns, name)]; };
  const auto layout_in = [&](const Row& row, const std::string& prefix) {
    std::string text;
    for (const char* degree : {"tp", "pp", "dp", "ep"}) {
      const auto column = find_column(ranking.columns, prefix + degree);
      if (column && number_in(row[*column]) > 1) text += fmt::format(" {} {}", degree, text_in(row[*column]));
    }
    const Cell replicas = in(row, (prefix + "replicas").c_str());
    return replicas == Cell(Count{0})
               ? "-"
               : fmt::format("{} x{}", text_in(replicas), text.empty() ? " 1 device" : text);
  };
  std::string out;
  if (const Row& best = ranking.rows.front(); in(best, "feasible") == Cell(true)) {
    std::string flags;
    for (std::size_t index = 0; index <= *find_column(ranking.columns, "concurrency"); ++index) {
      const std::string& key = ranking.columns[index].name;
      const bool needed = number_in(best[index]) >
                          (key == "concurrency" || key == "prefill_replicas" || key == "prefill_tp" ? 0 : 1);
      if (needed && key != "devices") flags += fmt::format(" --{} {}", key, text_in(best[index]));
    }
    std::ranges::replace(flags, '_', '-');
    out = fmt::format("The best serves {} tokens a second, with{} --stagger on",
                      rounded_text(*number_in(in(best, "tokens_per_s"))), flags);
    out = wrapped(out) + '\n';
  }
  TextTable table(
      {"replicas", "prefill pool", ">clients", ">tokens/s", ">a device", ">TTFT", ">TPOT", "note"});
  for (const Row& row : ranking.rows) {
    std::vector<std::string> cells{layout_in(row, ""), layout_in(row, "prefill_")};
    for (const char* name :
         {"concurrency", "tokens_per_s", "tokens_per_s_per_device", "ttft_us", "tpot_us", "note"})
      cells.push_back(ranked_text(ranking, row, name));
    table.add(std::move(cells));
  }
  return out + table.text();
}

std::string csv_text(const Columns& columns, const std::vector<Row>& rows) {
  std::string out = header_line(columns);
  for (const Row& row : rows) out += row_line(row);
  return out;
}

}  // namespace tilesim
