// `run`, `kernel` and `compare`.
#include "frontend/commands/inputs.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/answer_text.hpp"
#include "frontend/trace/trace.hpp"
#include "support/outputs.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/run/saving.hpp"

namespace tilesim::cli {
namespace {

// A row may be read far from standard error, so each has its run's warnings.
Json op_row(const OpResult& op, const Answer& answer) {
  Json row = op_json(op, answer.setup.device.hardware);
  row["note"] = join(answer.warnings, "; ");
  return row;
}

Json op_rows(const Answer& answer) {
  Json rows = Json::array();
  for (const OpResult& op : answer.outcome.result.ops) rows.push_back(op_row(op, answer));
  return rows;
}

int answer(const Arguments& arguments) {
  const Format format = format_of(arguments);
  if (arguments.explain && format == Format::csv)
    throw InputError("--explain: goes with --format table or json");
  // The inputs are read first, so that an output that is one of them is refused before the work.
  Answer found = prepare(arguments, open_sources());
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.report, OutputKind::report);
  outputs.claim(arguments.trace, OutputKind::trace);
  outputs.claim(arguments.graph, OutputKind::graph);
  outputs.claim(arguments.save_workload, OutputKind::data);
  outputs.claim(arguments.save_kernels, OutputKind::data);
  if (!arguments.trace.empty()) require_traceable(arguments);
  found.run.conditions.inspect =
      arguments.explain || !(arguments.report + arguments.trace + arguments.graph).empty();
  Workload workload(found.run, found.setup);
  complete(found, workload, false, ProgressBar("simulating", ProgressBar::kQuick).progress());
  warn(found.warnings);
  if (!arguments.save_workload.empty())
    outputs.write(arguments.save_workload, saved_workload(arguments, open_sources()));
  if (!arguments.save_kernels.empty())
    outputs.write(arguments.save_kernels, saved_kernels(arguments, open_sources()));
  if (!arguments.trace.empty()) outputs.write(arguments.trace, perfetto_trace(found));
  if (!arguments.graph.empty()) outputs.write(arguments.graph, dot_graph(found));
  if (!arguments.report.empty()) outputs.write(arguments.report, run_report(answer_json(found, true)));
  if (format == Format::json) print(json_text(answer_json(found, arguments.explain)));
  if (format == Format::csv) print(csv_text(op_rows(found)));
  if (format == Format::table) print(answer_text(found, arguments.wide));
  if (format == Format::table && arguments.explain) print(explanation_text(found));
  return kSuccess;
}

// A row for each operator of each run.
Json comparison_rows(const Comparison& comparison) {
  Json rows = Json::array();
  for (const auto& [label, found] : comparison.runs) {
    for (const OpResult& op : found.outcome.result.ops) {
      const OpResult* before = comparison.op(0, op.name);
      const bool both = before != nullptr && before->metrics.time && op.metrics.time;
      rows.push_back(
          {{"run", label}, {"speedup", both ? Json(before->metrics.time / op.metrics.time) : Json()}});
      rows.back().update(op_row(op, found));
    }
  }
  return rows;
}

}  // namespace

int run(const Arguments& arguments) { return answer(arguments); }

int kernel(const Arguments& arguments) {
  if (arguments.op.empty() || arguments.op.find('=') != std::string::npos)
    throw InputError("needs an op first, as in: tilesim kernel gemm m=512 n=4096 k=4096");
  Arguments whole = arguments;
  for (const std::string& text : arguments.keys) whole.options.push_back(parse_setting(text));
  return answer(whole);
}

int compare(const Arguments& arguments) {
  const Format format = format_of(arguments);
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.report, OutputKind::report);
  const Comparison comparison =
      tilesim::compare(arguments, arguments.devices, arguments.variants, !arguments.report.empty(),
                       ProgressBar("simulating", ProgressBar::kQuick).progress());
  for (const auto& [label, found] : comparison.runs) {
    for (const std::string& warning : found.warnings) warn(fmt::format("{}: {}", label, warning));
  }
  if (!arguments.report.empty())
    outputs.write(arguments.report, comparison_report(comparison_json(comparison, true)));
  if (format == Format::json) print(json_text(comparison_json(comparison)));
  if (format == Format::csv) print(csv_text(comparison_rows(comparison)));
  if (format == Format::table) print(comparison_text(comparison));
  return kSuccess;
}

}  // namespace tilesim::cli
