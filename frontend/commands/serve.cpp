// `serve` and `plan`.
#include "frontend/commands/inputs.hpp"
#include "frontend/commands/terminal.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/json/serving_json.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/serving_text.hpp"
#include "frontend/text/study_text.hpp"
#include "frontend/trace/trace.hpp"
#include "study/searches/deployment_search.hpp"
#include "support/outputs.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim::cli {

int serve(const Arguments& arguments) {
  const Format format = format_of(arguments);
  RunSpec spec = arguments;
  spec.op = kServeOp;
  Answer found = prepare(spec, open_sources());
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.report, OutputKind::report);
  outputs.claim(arguments.trace, OutputKind::trace);
  outputs.claim(arguments.out, OutputKind::data);
  Workload workload(found.run, found.setup);
  complete(found, workload, false, ProgressBar("serving", ProgressBar::kQuick).progress());
  warn(found.warnings);

  const Served& served = *found.outcome.served;
  if (!arguments.out.empty()) outputs.write(arguments.out, requests_csv(served));
  if (!arguments.trace.empty()) outputs.write(arguments.trace, perfetto_trace(found));
  if (!arguments.report.empty()) {
    Json json = answer_json(found, true);
    json["pictures"] =
        serving_pictures_json(found, ProgressBar("drawing the curve", ProgressBar::kQuick).progress());
    outputs.write(arguments.report, run_report(json));
  }
  if (format == Format::json) print(json_text(answer_json(found)));
  if (format == Format::csv) print(requests_csv(served));
  if (format == Format::table) print(serving_text(found));
  return kSuccess;
}

int plan(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const LayoutRanking ranking = rank_deployments(arguments, arguments.device_count, arguments.jobs,
                                                 ProgressBar("planning", ProgressBar::kQuick).progress());
  warn(ranking.warnings);
  if (format == Format::json) print(json_text(layouts_json(ranking, "plans")));
  if (format == Format::csv) print(csv_text(ranking.columns, ranking.rows));
  if (format == Format::table) print(plans_text(ranking));
  return kSuccess;
}

}  // namespace tilesim::cli
