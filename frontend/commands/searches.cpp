// `sensitivity` and `layouts`.
#include "frontend/commands/inputs.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/text/study_text.hpp"

namespace tilesim::cli {

int sensitivity(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const RunSpec spec = spec_of(arguments);
  if (spec.workload.empty() && spec.model.empty() == spec.op.empty())
    throw InputError("needs either --model or a single operator, or --workload; see --help");
  const Sensitivity found = sensitivity_of(spec);
  warn(found.baseline.warnings);
  if (format == Format::json) print(json_text(sensitivity_json(found)));
  if (format == Format::csv) print(csv_text(sensitivity_rows(found)));
  if (format == Format::table) print(sensitivity_text(found));
  return kSuccess;
}

int layouts(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const Seconds limit = at_place("--max-time", [&] { return parse_time_limit(arguments.max_time); });
  ProgressBar progress("layouts");
  const LayoutRanking ranking =
      rank_layouts(arguments, arguments.device_count, limit, [&](double share) { progress.show(share); });
  warn(ranking.warnings);
  if (ranking.rows.front()[*find_column(ranking.columns, "feasible")] != Cell(true))
    warn(fmt::format("no layout of {} devices fits{}", arguments.device_count,
                     limit ? " and meets --max-time" : ""));
  if (format == Format::json) print(json_text(layouts_json(ranking)));
  if (format == Format::csv) print(csv_text(ranking.columns, ranking.rows));
  if (format == Format::table) print(layouts_text(ranking));
  return kSuccess;
}

}  // namespace tilesim::cli
