#include "frontend/text/validation_text.hpp"

#include "frontend/text/text_table.hpp"

namespace tilesim {
namespace {

std::string percent(double value) { return fmt::format("{:.1f}", value); }

std::string figure_text(const std::string& quantity, double value) {
  if (quantity == "latency_us") return rounded_text(microseconds(value));
  return quantity == "energy_j" ? rounded_text(Joules{value}) : rounded_text(Bytes{value});
}

std::string worst_text(const std::string& title, const std::string& quantity, const Json& worst) {
  if (worst.empty()) return "";
  const bool time = quantity == "latency_us";
  TextTable rows({">line", ">measured", ">simulated", ">error", title});
  for (const Json& row : worst) {
    rows.add({dump(row["line"]), figure_text(quantity, row[time ? "latency_us" : "measured"]),
              figure_text(quantity, row[time ? "predicted_us" : "predicted"]),
              fmt::format("{:+.1f}%", row["error_pct"].get<double>()), row["row"]});
  }
  return '\n' + rows.text();
}

}  // namespace

std::string validation_text(const Json& suites) {
  std::string worst;
  std::string skipped;
  TextTable summary({"suite", ">rows", ">mean", ">median", ">p90", ">bias"});
  const auto add = [&](const std::string& title, const std::string& quantity, const Json& score) {
    if (score["rows"] == 0) return;
    summary.add({title, dump(score["rows"]), percent(score["mean_pct"]), percent(score["median_pct"]),
                 percent(score["p90_pct"]), fmt::format("{:+.1f}", score["bias_pct"].get<double>())});
    worst += worst_text(title, quantity, score["worst"]);
    if (const std::size_t rows = score["skipped_rows"]; rows > 0)
      skipped += fmt::format("{}: {} skipped, for want of a measurement.\n", title,
                             rows == 1 ? "1 row is" : fmt::format("{} rows are", rows));
  };
  for (const Json& suite : suites) {
    const std::string name = suite["suite"];
    add(name, "latency_us", suite);
    for (const auto& other : suite["quantities"].items())
      add(name + ' ' + other.key(), other.key(), other.value());
  }
  return summary.text() + skipped +
         "Errors are in percent of the measurement; with a positive bias, tilesim is too slow, or too "
         "high.\n" +
         worst;
}

std::string traffic_text(const Json& rows) {
  TextTable table({">line", "level", ">measured", ">simulated", ">error", "traffic"});
  for (const Json& row : rows) {
    table.add({dump(row["line"]), row["level"], rounded_text(Bytes{row["measured_bytes"]}),
               rounded_text(Bytes{row["simulated_bytes"]}),
               row["error_pct"].is_null() ? "-" : fmt::format("{:+.1f}%", row["error_pct"].get<double>()),
               row["row"]});
  }
  return '\n' + table.text();
}

std::string calibration_text(const Calibration& calibration, const std::filesystem::path& folder) {
  TextTable table({"suite", ">rows", ">fitted", ">cross-validated", ">fitted roofline"});
  for (const SuiteFit& suite : calibration.suites) {
    const bool time = suite.quantity == Measured::latency_us;
    table.add({time ? suite.name : fmt::format("{} {}", suite.name, name_of(suite.quantity)),
               std::to_string(suite.fitted.rows), percent(suite.fitted.mean),
               suite.cross_validated.rows > 0 ? percent(suite.cross_validated.mean) : "-",
               time ? percent(suite.roofline.mean) : "-"});
  }
  std::string out = table.text();
  out += "Mean error, in percent of the measurement.\n";
  if (!calibration.wild_rows.empty())
    out += fmt::format("\nOff by more than a factor of two:\n  {}\n", join(calibration.wild_rows, "\n  "));
  out += "\nUse them with:\n";
  for (const CalibrationFile& file : calibration.files) {
    out += fmt::format("  {} {}\n", &file == calibration.files.data() ? "--profile" : "--stack",
                       (folder / file.name).string());
  }
  return out;
}

}  // namespace tilesim
