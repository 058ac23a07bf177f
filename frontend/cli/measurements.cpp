// `predict`, `validate` and `calibrate`.
#include <set>

#include "frontend/cli/inputs.hpp"
#include "frontend/cli/terminal.hpp"
#include "frontend/json/json.hpp"
#include "frontend/report/report.hpp"
#include "hw_models/hardware_file.hpp"
#include "support/files.hpp"
#include "validate/calibration/calibrate.hpp"
#include "validate/nsight.hpp"

namespace tilesim::cli {
namespace {

std::vector<Suite> read_suites(const Arguments& arguments, const std::vector<std::filesystem::path>& paths) {
  const SetupChoice overrides = setup_choice(arguments);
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
  fmt::print(stderr, "tilesim: error: {}: {} ({} of {} rows could not be simulated)\n",
             suite.table.place(suite.table.rows[static_cast<std::size_t>(first - predictions.begin())]),
             first->note, std::ranges::count_if(predictions, lacks_result), predictions.size());
  return false;
}

std::string percent(double value) { return fmt::format("{:.1f}", value); }

Json score_json(const Score& score) {
  return {{"rows", score.rows},
          {"mean_pct", score.mean},
          {"median_pct", score.median},
          {"p90_pct", score.p90},
          {"bias_pct", score.bias}};
}

// A suite's score, with its `shown` worst rows; all of them stay in the file's order.
Json validation_json(const Suite& suite, const std::vector<Prediction>& predictions, std::size_t shown) {
  std::vector<double> errors;
  std::vector<std::pair<std::size_t, double>> rows;
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    const Seconds measured = suite.measured(row);
    if (!predictions[row].result) continue;
    errors.push_back(error_pct(predictions[row].result->total.time.value, measured.value));
    rows.emplace_back(row, errors.back());
  }
  if (shown < rows.size()) {
    std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return std::abs(row.second); });
    rows.resize(shown);
  }
  Json json{{"suite", suite.name}};
  json.update(errors.empty() ? Json{{"rows", 0}} : score_json(score(errors)));
  json["unpredicted_rows"] = predictions.size() - errors.size();
  json["worst"] = Json::array();
  for (const auto& [row, error] : rows) {
    json["worst"].push_back({{"line", suite.table.rows[row].line},
                             {"row", suite.describe(row)},
                             {"latency_us", in_microseconds(suite.measured(row))},
                             {"predicted_us", in_microseconds(predictions[row].result->total.time)},
                             {"error_pct", error}});
  }
  return json;
}

// The same for the report, which draws every row.
Json plotted_json(const Suite& suite, const std::vector<Prediction>& predictions) {
  constexpr std::size_t kWorstListed = 8;
  Json measured = Json::array();
  Json predicted = Json::array();
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    if (!predictions[row].result) continue;
    measured.push_back(in_microseconds(suite.measured(row)));
    predicted.push_back(in_microseconds(predictions[row].result->total.time));
  }
  Json json = validation_json(suite, predictions, kWorstListed);
  json["measured_us"] = std::move(measured);
  json["predicted_us"] = std::move(predicted);
  return json;
}

Json validation_inputs(const Arguments& arguments) {
  return {{"tilesim_version", TILESIM_VERSION},
          {"paths", arguments.paths},
          {"hw", arguments.hardware},
          {"profile", arguments.profile},
          {"stack", arguments.stack},
          {"system", arguments.system},
          {"set", arguments.set},
          {"ncu", arguments.ncu}};
}

void print_validation(const Json& suites) {
  Table summary({"suite", ">rows", ">mean", ">median", ">p90", ">bias"});
  for (const Json& suite : suites) {
    if (suite["rows"] == 0) continue;
    summary.add({suite["suite"], suite["rows"].dump(), percent(suite["mean_pct"]),
                 percent(suite["median_pct"]), percent(suite["p90_pct"]),
                 fmt::format("{:+.1f}", suite["bias_pct"].get<double>())});
    if (suite["worst"].empty()) continue;
    Table rows({">line", ">measured", ">simulated", ">error", suite["suite"]});
    for (const Json& row : suite["worst"]) {
      rows.add({row["line"].dump(), rounded_text(microseconds(row["latency_us"])),
                rounded_text(microseconds(row["predicted_us"])),
                fmt::format("{:+.1f}%", row["error_pct"].get<double>()), row["row"]});
    }
    rows.print();
    fmt::print("\n");
  }
  summary.print();
  fmt::print("Errors are in percent of the measured time; a positive bias means that tilesim is too slow.\n");
}

Json traffic_json(const Suite& suite, const std::vector<Prediction>& predictions,
                  const std::string& counters) {
  Json rows = Json::array();
  for (const TrafficComparison& compared : compare_traffic(suite, predictions, read_nsight(counters))) {
    rows.push_back(
        {{"line", suite.table.rows[compared.row].line},
         {"row", suite.describe(compared.row)},
         {"level", compared.level},
         {"measured_bytes", compared.measured.value},
         {"simulated_bytes", compared.simulated.value},
         {"error_pct",
          compared.measured ? Json(error_pct(compared.simulated.value, compared.measured.value)) : Json()}});
  }
  return rows;
}

void print_traffic(const Json& rows) {
  Table table({">line", "level", ">measured", ">simulated", ">error", "traffic"});
  for (const Json& row : rows) {
    table.add({row["line"].dump(), row["level"], rounded_text(Bytes{row["measured_bytes"]}),
               rounded_text(Bytes{row["simulated_bytes"]}),
               row["error_pct"].is_null() ? "-" : fmt::format("{:+.1f}%", row["error_pct"].get<double>()),
               row["row"]});
  }
  fmt::print("\n");
  table.print();
}

void print_calibration(const Calibration& calibration, const std::filesystem::path& folder) {
  Table table({"suite", ">rows", ">fitted", ">cross-validated", ">fitted roofline"});
  for (const SuiteFit& suite : calibration.suites) {
    table.add({suite.name, std::to_string(suite.fitted.rows), percent(suite.fitted.mean),
               suite.cross_validated.rows > 0 ? percent(suite.cross_validated.mean) : "-",
               percent(suite.roofline.mean)});
  }
  table.print();
  fmt::print("Mean error, in percent of the measured time.\n");
  if (!calibration.wild_rows.empty())
    fmt::print("\nOff by more than a factor of two:\n  {}\n", join(calibration.wild_rows, "\n  "));
  fmt::print("\nUse them with:\n");
  for (const CalibrationFile& file : calibration.files) {
    fmt::print("  {} {}\n", &file == calibration.files.data() ? "--profile" : "--stack",
               (folder / file.name).string());
  }
}

}  // namespace

int predict(const Arguments& arguments) {
  Suite suite = std::move(read_suites(arguments, {arguments.paths.front()}).front());
  const std::vector<Prediction> predictions = tilesim::predict(suite);
  std::vector<std::string> header = suite.table.header;
  const auto column = [&](const char* name) {
    const auto found = std::ranges::find(suite.table.columns, name);
    if (found != suite.table.columns.end())
      return static_cast<std::size_t>(found - suite.table.columns.begin());
    header.emplace_back(name);
    return header.size() - 1;
  };
  const std::size_t time_column = column("predicted_us");
  const std::size_t note_column = column("note");
  fmt::print("{}", csv_line(header));
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    std::vector<std::string> cells = suite.table.rows[row].cells;
    cells.resize(header.size());
    cells[time_column] = predictions[row].result
                             ? fmt::format("{:.10g}", in_microseconds(predictions[row].result->total.time))
                             : "";
    cells[note_column] = predictions[row].note;
    fmt::print("{}", csv_line(cells));
  }
  return report_gaps(suite, predictions) ? kSuccess : kBadInput;
}

int validate(const Arguments& arguments) {
  constexpr std::size_t kShortFile = 200;
  const Format format = format_of(arguments);
  const std::vector<std::filesystem::path> paths = find_suites(arguments.paths);
  std::vector<std::string> inputs{arguments.hardware, arguments.profile, arguments.stack, arguments.system,
                                  arguments.ncu};
  inputs.insert(inputs.end(), paths.begin(), paths.end());
  require_writable({arguments.report}, inputs);
  std::vector<Suite> suites = read_suites(arguments, paths);
  if (!arguments.ncu.empty() && suites.size() > 1)
    throw InputError("--ncu goes with the one file whose rows were profiled");
  Json json = versioned();
  Json plotted{{"inputs", validation_inputs(arguments)}};
  bool complete = true;
  for (Suite& suite : suites) {
    if (suite.cases.empty()) throw InputError("{}: has no rows", suite.table.path);
    const std::vector<Prediction> predictions = tilesim::predict(suite);
    const std::size_t usual = suites.size() == 1 && predictions.size() <= kShortFile ? kShortFile : 3;
    json["suites"].push_back(validation_json(
        suite, predictions, arguments.worst < 0 ? usual : static_cast<std::size_t>(arguments.worst)));
    if (!arguments.report.empty()) plotted["suites"].push_back(plotted_json(suite, predictions));
    if (!arguments.ncu.empty())
      plotted["traffic"] = json["traffic"] = traffic_json(suite, predictions, arguments.ncu);
    complete = report_gaps(suite, predictions) && complete;
  }
  if (!arguments.report.empty()) write_text(arguments.report, validation_report(plotted));
  if (format == Format::json) {
    print_json(json);
  } else if (format == Format::csv) {
    for (Json& suite : json["suites"]) suite.erase("worst");
    print_csv(json[arguments.ncu.empty() ? "suites" : "traffic"]);
  } else {
    print_validation(json["suites"]);
    if (!arguments.ncu.empty()) print_traffic(json["traffic"]);
  }
  return complete ? kSuccess : kBadInput;
}

int calibrate(const Arguments& arguments) {
  const Format format = format_of(arguments);
  std::vector<Suite> suites = read_suites(arguments, find_suites(arguments.paths));
  const std::filesystem::path folder = arguments.out;
  Progress progress("calibrating");
  CalibrationOptions options{arguments.folds, arguments.sample, arguments.fresh, arguments.fit,
                             [&](double share) { progress.show(share); }};
  options.before_fitting = [&](const std::vector<std::string>& files) {
    std::error_code failure;
    create_directories(folder, failure);
    if (failure) throw InputError("{}: cannot be made: {}", arguments.out, failure.message());
    for (const std::string& name : files) {
      if (exists(folder / name) && !arguments.overwrite)
        throw InputError("{}: exists; --overwrite replaces it", (folder / name).string());
    }
  };
  const Calibration calibration = tilesim::calibrate(suites, setup_choice(arguments), options);

  Json json = versioned();
  json["device"] = calibration.device;
  for (const CalibrationFile& file : calibration.files) {
    write_text(folder / file.name, file.text);
    json["files"].push_back((folder / file.name).string());
  }
  for (const SuiteFit& suite : calibration.suites) {
    json["suites"].push_back(
        {{"suite", suite.name},
         {"fitted", score_json(suite.fitted)},
         {"cross_validated", suite.cross_validated.rows > 0 ? score_json(suite.cross_validated) : Json()},
         {"roofline", score_json(suite.roofline)}});
  }
  json["warnings"] = calibration.warnings;
  json["wild_rows"] = calibration.wild_rows;
  for (const std::string& warning : calibration.warnings) warn(warning);
  if (format == Format::json) print_json(json);
  if (format == Format::csv) print_csv(json["suites"]);
  if (format == Format::table) print_calibration(calibration, folder);
  return kSuccess;
}

}  // namespace tilesim::cli
