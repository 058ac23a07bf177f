// `sweep`.
#include <csignal>

#include "frontend/commands/inputs.hpp"
#include "frontend/commands/study_arguments.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/study_text.hpp"
#include "study/results_file.hpp"

namespace tilesim::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

// Ctrl-C or a scheduler's SIGTERM stops the study between rows. A second one stops it at once.
void catch_stop_signals(bool on) {
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = on ? +[](int number) { stop_signal = number; } : SIG_DFL;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

std::string output_of(const Arguments& arguments, const Study& study) {
  const StudySpec& spec = study.spec();
  if (arguments.out.empty() && spec.out.empty()) throw InputError("needs --out FILE.csv, for its rows");
  if (arguments.out.empty() && !arguments.shard.empty())
    throw InputError("--shard: needs --out, so that each shard has a file of its own");
  return arguments.out.empty() ? (spec.folder / spec.out).string() : arguments.out;
}

void fill(ResultsFile& file, Summariser& summariser, const Study& study, Count jobs, const std::string& out) {
  const PointRange missing = file.missing();
  ProgressBar progress(fmt::format("{} points", missing.size()));
  catch_stop_signals(true);
  try {
    run_points(study, missing, jobs, [&](Row row) {
      // The signal may have reached the network's worker first, and spoilt this row.
      if (stop_signal != 0) return false;
      summariser.add(file.append(std::move(row)));
      progress.show(1 - as_double(file.missing().size()) / as_double(missing.size()));
      return true;
    });
  } catch (const std::exception&) {
    progress.abandon();
    if (stop_signal == 0) throw;
  }
  catch_stop_signals(false);
  if (stop_signal == 0) return;
  progress.abandon();
  fmt::print(stderr, "tilesim: stopped with {} points to go; --resume goes on with {}\n",
             file.missing().size(), out);
  std::raise(stop_signal);
}

}  // namespace

int sweep(const Arguments& arguments) {
  constexpr std::size_t kMostInTable = 20;
  const Format format = format_of(arguments);
  if (arguments.resume && arguments.overwrite)
    throw InputError("--resume and --overwrite exclude each other");
  const Study study = study_of(arguments);
  const PointRange range = at_place(
      "--shard", [&] { return shard_of(study.size(), arguments.shard.empty() ? "1/1" : arguments.shard); });
  const std::string out = output_of(arguments, study);
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.report, OutputKind::report);
  ResultsFile file(out, study, range, arguments.resume, outputs);
  warn(file.warnings());
  const RowSource rows = [&](const auto& use) { file.for_each_row(use); };
  Summariser summariser(study.columns(), study.objectives(), range.size());
  rows([&](const Row& row) { summariser.add(row); });
  fill(file, summariser, study, arguments.jobs, out);

  const Overview overview = std::move(summariser).finish(format == Format::table ? kMostInTable : SIZE_MAX);
  warn(warnings_of(overview));
  if (!arguments.report.empty()) outputs.write(arguments.report, sweep_report(sweep_page_json(study, rows)));
  if (format == Format::json) print(json_text(sweep_json(study, overview)));
  if (format == Format::csv) print(csv_text(study.columns(), overview.front));
  if (format == Format::table) print(sweep_text(study, overview, out));
  return kSuccess;
}

}  // namespace tilesim::cli
