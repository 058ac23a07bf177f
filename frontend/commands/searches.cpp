// `sensitivity`, `optimize` and `layouts`.
#include "frontend/commands/inputs.hpp"
#include "frontend/commands/study_arguments.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/text/study_text.hpp"
#include "study/searches/optimum.hpp"
#include "support/outputs.hpp"

namespace tilesim::cli {

int sensitivity(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const StudySpec study = study_spec_of(arguments);
  const RunSpec& spec = study.base;
  if (spec.hardware.empty()) throw InputError("--hw is required");
  if (study.workloads.empty() && spec.workload.empty() &&
      spec.model.empty() == (spec.op.empty() || is_served(spec)))
    throw InputError("needs either --model or a single operator, or --workload; see --help");
  const Sensitivity found = sensitivity_of(study);
  warn(found.warnings);
  if (format == Format::json) print(json_text(sensitivity_json(found)));
  if (format == Format::csv) print(csv_text(sensitivity_rows(found)));
  if (format == Format::table) print(sensitivity_text(found));
  return kSuccess;
}

int optimize(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const Study study = study_of(arguments);
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.out, OutputKind::data);
  ProgressBar bar("searching", ProgressBar::kQuick);
  const std::vector<Row> rows =
      search_optimum(study, arguments.budget > 0 ? arguments.budget : usual_budget(study), bar.progress());
  bar.abandon();
  if (!arguments.out.empty()) outputs.write(arguments.out, csv_text(study.columns(), rows));
  if (format == Format::json) print(json_text(optimum_json(study, rows)));
  if (format == Format::csv) print(csv_text(study.columns(), rows));
  if (format == Format::table) print(optimum_text(study, rows));
  return kSuccess;
}

int layouts(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const Seconds limit = at_place("--max-time", [&] { return parse_time_limit(arguments.max_time); });
  ProgressBar progress("layouts");
  const LayoutRanking ranking = rank_layouts(arguments, arguments.device_count, limit, arguments.jobs,
                                             [&](double share) { progress.show(share); });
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
