// `predict`, `validate` and `calibrate`.
#include <set>

#include "frontend/commands/inputs.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/validation_text.hpp"
#include "support/outputs.hpp"
#include "validate/predicted_table.hpp"

namespace tilesim::cli {
namespace {

std::vector<Suite> read_suites(const Arguments& arguments, const std::vector<std::filesystem::path>& paths) {
  const RunSpec overrides = arguments;
  // A slip in a flag is one error, not one for each row.
  if (!overrides.hardware.empty()) load_setup(overrides);
  std::vector<Suite> suites;
  std::set<std::string> unknown;
  for (const std::filesystem::path& path : paths) {
    suites.push_back(read_suite(path, overrides));
    unknown.insert(suites.back().unknown_columns.begin(), suites.back().unknown_columns.end());
  }
  if (!unknown.empty())
    warn("these columns are not tilesim's, and are not used: " +
         join({unknown.begin(), unknown.end()}, ", "));
  return suites;
}

// Returns whether every row has a result.
bool report_gaps(const Suite& suite, const std::vector<Prediction>& predictions) {
  const auto lacks_result = [](const Prediction& prediction) { return !prediction.result; };
  const auto first = std::ranges::find_if(predictions, lacks_result);
  if (first == predictions.end()) return true;
  fmt::print(
      stderr, "tilesim: error: {}: {} ({} of {} rows could not be simulated)\n",
      printable(suite.table.place(suite.table.rows[static_cast<std::size_t>(first - predictions.begin())])),
      first->note, std::ranges::count_if(predictions, lacks_result), predictions.size());
  return false;
}

void report_warnings(const Suite& suite, const std::vector<Prediction>& predictions) {
  const auto warns = [](const Prediction& prediction) {
    return prediction.result && !prediction.note.empty();
  };
  const auto first = std::ranges::find_if(predictions, warns);
  if (first == predictions.end()) return;
  warn(fmt::format("{}: {} ({} of {} rows have a warning)",
                   suite.table.place(suite.table.rows[static_cast<std::size_t>(first - predictions.begin())]),
                   first->note, std::ranges::count_if(predictions, warns), predictions.size()));
}

// Given with --ncu, or else lying beside the file. Empty if there are none.
std::string counters_of(const Arguments& arguments, const Suite& suite) {
  std::error_code ignored;
  const std::filesystem::path beside = counters_beside(suite.table.path);
  return arguments.ncu.empty() && exists(beside, ignored) ? beside.string() : arguments.ncu;
}

void require_measurements(const Suite& suite) {
  if (suite.cases.empty()) throw InputError("{}: has no rows", suite.table.path);
  bool any = false;
  for (std::size_t row = 0; row < suite.cases.size(); ++row) {
    for (const Measured quantity : all_values<Measured>()) any = suite.measured(row, quantity) || any;
  }
  if (!any)
    throw InputError("{}: no row has a latency_us, or anything else that was measured", suite.table.path);
}

bool names_trace(const std::string& path) {
  const std::string ending = lower(std::filesystem::path(path).extension().string());
  return std::ranges::count(names(".json", ".gz", ".sqlite", ".db", ".nsys-rep", ".pt2"), ending) > 0 &&
         !std::filesystem::is_directory(path);
}

Json validation_inputs(const Arguments& arguments) {
  return {{"tilesim_version", TILESIM_VERSION},
          {"paths", arguments.paths},
          {"hw", arguments.hardware},
          {"profile", arguments.profile},
          {"stack", arguments.stack},
          {"stack_version", arguments.stack_version},
          {"system", arguments.system},
          {"set", arguments.set},
          {"ncu", arguments.ncu}};
}

}  // namespace

int predict(const Arguments& arguments) {
  std::vector<Measured> quantities;
  for (const std::string& list : arguments.quantities) {
    for (const std::string& name : split(list, ','))
      quantities.push_back(parse_name<Measured>(name, "--quantity"));
  }
  Suite suite = std::move(read_suites(arguments, {arguments.paths.front()}).front());
  const std::vector<Prediction> predictions =
      tilesim::predict(suite, ProgressBar("predicting", ProgressBar::kQuick).progress());
  print_verbatim(predicted_table(suite, predictions, quantities));
  report_warnings(suite, predictions);
  return report_gaps(suite, predictions) ? kSuccess : kBadInput;
}

int validate(const Arguments& arguments) {
  constexpr std::size_t kShortFile = 200;
  if (std::ranges::any_of(arguments.paths, names_trace)) return validate_trace(arguments);
  if (!arguments.model.empty() || !arguments.options.empty())
    throw InputError("--model and its sizes go with a trace; a file of measurements has them as columns");
  const Format format = format_of(arguments);
  std::vector<Suite> suites = read_suites(arguments, find_suites(arguments.paths));
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.report, OutputKind::report);
  if (!arguments.ncu.empty() && suites.size() > 1)
    throw InputError("--ncu goes with the one file whose rows were profiled");
  std::ranges::for_each(suites, require_measurements);
  Json json = versioned();
  Json plotted{{"inputs", validation_inputs(arguments)}};
  bool complete = true;
  ProgressBar bar("validating", ProgressBar::kQuick);
  for (std::size_t index = 0; Suite & suite : suites) {
    const std::vector<Prediction> predictions =
        tilesim::predict(suite, bar.progress().part(index++, suites.size()));
    bar.abandon();
    const std::size_t usual = suites.size() == 1 && predictions.size() <= kShortFile ? kShortFile : 3;
    json["suites"].push_back(validation_json(
        suite, predictions, arguments.worst < 0 ? usual : static_cast<std::size_t>(arguments.worst)));
    if (!arguments.report.empty()) plotted["suites"].push_back(plotted_json(suite, predictions));
    if (const std::string counters = counters_of(arguments, suite); !counters.empty()) {
      for (Json& row : traffic_json(suite, predictions, counters)) json["traffic"].push_back(std::move(row));
    }
    report_warnings(suite, predictions);
    complete = report_gaps(suite, predictions) && complete;
  }
  if (json.contains("traffic")) plotted["traffic"] = json["traffic"];
  if (!arguments.report.empty()) outputs.write(arguments.report, validation_report(plotted));
  if (format == Format::json) {
    print(json_text(json));
  } else if (format == Format::csv) {
    for (Json& suite : json["suites"]) {
      suite.erase("worst");
      for (Json& quantity : suite["quantities"]) quantity.erase("worst");
    }
    print(csv_text(json[arguments.ncu.empty() ? "suites" : "traffic"]));
  } else {
    print(validation_text(json["suites"]));
    if (json.contains("traffic")) print(traffic_text(json["traffic"]));
  }
  return complete ? kSuccess : kBadInput;
}

int calibrate(const Arguments& arguments) {
  const Format format = format_of(arguments);
  std::vector<Suite> suites = read_suites(arguments, find_suites(arguments.paths));
  const std::filesystem::path folder = arguments.out;
  Outputs outputs(arguments.overwrite);
  ProgressBar progress("calibrating");
  CalibrationOptions options{arguments.folds, arguments.sample, arguments.fresh, arguments.fit,
                             [&](double share) { progress.show(share); }};
  options.before_fitting = [&](const std::vector<std::string>& files) {
    std::error_code failure;
    create_directories(folder, failure);
    if (failure) throw InputError("{}: cannot be made: {}", arguments.out, failure.message());
    for (const std::string& name : files) outputs.claim(folder / name, OutputKind::data);
  };
  const Calibration calibration = tilesim::calibrate(suites, options);

  for (const CalibrationFile& file : calibration.files) outputs.write(folder / file.name, file.text);
  const Json json = calibration_json(calibration, folder);
  warn(calibration.warnings);
  if (format == Format::json) print(json_text(json));
  if (format == Format::csv) print(csv_text(json["suites"]));
  if (format == Format::table) print(calibration_text(calibration, folder));
  return kSuccess;
}

}  // namespace tilesim::cli
