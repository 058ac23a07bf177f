// `sensitivity` and `layouts`.
#include "frontend/cli/inputs.hpp"
#include "frontend/cli/row_table.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/json/words.hpp"
#include "hw_models/area.hpp"

namespace tilesim::cli {
namespace {

std::string gain_text(const Sensitivity::Change& change) {
  if (!change.note.empty()) return "-";
  const double percent = 100 * (change.speedup - 1);
  return std::abs(percent) < 0.05 ? "0.0%" : fmt::format("{:+.1f}%", percent);
}

void print_sensitivity(const Sensitivity& found) {
  const Area area = area_of(found.baseline.setup.device.hardware);
  fmt::print("{}\n{}\n\n", title_of(found.baseline), verdict_of(found.baseline));
  Table table({"resource", "now", ">speed at x1.1", ">adds, mm2", ">speed at x2", ">adds, mm2",
               ">per 1% of area", "bound at x2"});
  for (const auto& [key, value, changes] : found.resources) {
    const auto& [some, twice] = changes;
    const auto added = [](const Sensitivity::Change& change) {
      return change.added_area > Area{1e-6} ? fmt::format("{:.1f}", change.added_area.value) : "-";
    };
    const bool costs = twice.added_area > Area{1e-6};
    table.add({key, value, gain_text(some), added(some), gain_text(twice), added(twice),
               costs ? fmt::format("{:.2f}%", (twice.speedup - 1) / (twice.added_area / area)) : "-",
               !twice.note.empty()                           ? twice.note
               : twice.fits && !found.baseline.capacity.fits ? twice.bound + "; now fits"
                                                             : twice.bound});
  }
  table.print();
  fmt::print(
      "\nThe chip has {:.0f} mm2, and its parts' areas are rough. \"Per 1% of area\" is the gain at x2 over "
      "its cost.\n",
      area.value);
}

void print_layouts(const LayoutRanking& ranking) {
  const auto cell = [&](const char* name) {
    return ranking.rows.front()[*find_column(ranking.columns, name)];
  };
  if (cell("feasible") == Cell(true)) {
    std::string flags;
    for (const char* key : {"tp", "pp", "dp", "ep", "micro_batches", "batch"}) {
      if (cell(key) != Cell(Count{1}) ||
          (key == std::string_view("micro_batches") && cell("pp") != Cell(Count{1})))
        flags += fmt::format(" --{} {}", key, text_in(cell(key)));
    }
    std::ranges::replace(flags, '_', '-');
    fmt::print("The best is{}: {} tokens/s, and {} a step.\n\n",
               flags.empty() ? " one sequence on one device" : flags,
               rounded_text(*number_in(cell("steady_tokens_per_s"))),
               rounded_text(microseconds(*number_in(cell("time_us")))));
  }
  print_rows(ranking.columns, ranking.rows,
             {"tp", "pp", "dp", "ep", "micro_batches", "batch", "steady_tokens_per_s", "time_us", "ttft_us",
              "tpot_us", "bound", "note"},
             0);
}

}  // namespace

int sensitivity(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const Question question = question_of(arguments);
  if (question.workload.empty() && question.model.empty() == question.op.empty())
    throw InputError("needs either --model or a single operator, or --workload; see --help");
  const Sensitivity found = sensitivity_of(question);
  for (const std::string& warning : found.baseline.warnings) warn(warning);
  if (format == Format::json) print_json(sensitivity_json(found));
  if (format == Format::csv) print_csv(sensitivity_rows(found));
  if (format == Format::table) print_sensitivity(found);
  return kSuccess;
}

int layouts(const Arguments& arguments) {
  const Format format = format_of(arguments);
  Seconds limit;
  if (!arguments.max_time.empty()) {
    limit.value = at_place("--max-time",
                           [&] { return parse_reading(arguments.max_time, {Dimension{.second = 1}}).value; });
    if (limit.value <= 0) throw InputError("--max-time: must be above 0");
  }
  Progress progress("layouts");
  const LayoutRanking ranking =
      rank_layouts(arguments, arguments.device_count, limit, [&](double share) { progress.show(share); });
  for (const std::string& warning : ranking.warnings) warn(warning);
  if (ranking.rows.front()[*find_column(ranking.columns, "feasible")] != Cell(true))
    warn(fmt::format("no layout of {} devices fits{}", arguments.device_count,
                     limit ? " and meets --max-time" : ""));
  if (format == Format::json) print_json(layouts_json(ranking));
  if (format == Format::csv) print_csv_rows(ranking.columns, ranking.rows);
  if (format == Format::table) print_layouts(ranking);
  return kSuccess;
}

}  // namespace tilesim::cli
