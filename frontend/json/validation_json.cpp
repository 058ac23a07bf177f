#include "frontend/json/validation_json.hpp"

#include "validate/nsight.hpp"

namespace tilesim {
namespace {

Json score_json(const Score& score) {
  return {{"rows", score.rows},
          {"mean_pct", score.mean},
          {"median_pct", score.median},
          {"p90_pct", score.p90},
          {"bias_pct", score.bias}};
}

struct Compared {
  std::size_t row;
  double measured;
  double predicted;

  double error() const { return error_pct(predicted, measured); }
};

std::vector<Compared> compared_rows(const Suite& suite, const std::vector<Prediction>& predictions,
                                    Measured quantity) {
  std::vector<Compared> rows;
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    const std::optional<double> measured = suite.measured(row, quantity);
    if (measured && predictions[row].values[quantity])
      rows.push_back({row, *measured, *predictions[row].values[quantity]});
  }
  return rows;
}

// The score of one quantity and its worst rows; if `plotted`, every row's two figures too. The keys of a time
// have its unit in them, and those of another quantity stand under its name.
Json quantity_json(const Suite& suite, const std::vector<Prediction>& predictions, Measured quantity,
                   std::size_t shown, bool plotted) {
  const bool time = quantity == Measured::latency_us;
  std::vector<Compared> rows = compared_rows(suite, predictions, quantity);
  std::vector<double> errors;
  std::ranges::transform(rows, std::back_inserter(errors), &Compared::error);
  Json json = errors.empty() ? Json{{"rows", 0}} : score_json(score(errors));
  const auto simulated = static_cast<std::size_t>(std::ranges::count_if(
      predictions, [](const Prediction& prediction) { return prediction.result.has_value(); }));
  if (time) json["unpredicted_rows"] = predictions.size() - simulated;
  json["skipped_rows"] = simulated - rows.size();
  for (const Compared& row : plotted ? std::span(rows) : std::span<Compared>()) {
    json["measured"].push_back(row.measured);
    json["predicted"].push_back(row.predicted);
  }
  if (shown < rows.size()) {
    std::ranges::stable_sort(rows, std::greater{}, [](const Compared& row) { return std::abs(row.error()); });
    rows.resize(shown);
  }
  json["worst"] = Json::array();
  for (const Compared& row : rows) {
    json["worst"].push_back({{"line", suite.table.rows[row.row].line},
                             {"row", suite.describe(row.row)},
                             {time ? "latency_us" : "measured", row.measured},
                             {time ? "predicted_us" : "predicted", row.predicted},
                             {"error_pct", row.error()},
                             {"note", predictions[row.row].note}});
  }
  return json;
}

Json suite_json(const Suite& suite, const std::vector<Prediction>& predictions, std::size_t shown,
                bool plotted) {
  Json json{{"suite", suite.name}};
  json.update(quantity_json(suite, predictions, Measured::latency_us, shown, plotted));
  json["quantities"] = Json::object();
  for (const Measured quantity : all_values<Measured>()) {
    if (quantity == Measured::latency_us || !suite.measures(quantity)) continue;
    Json own = quantity_json(suite, predictions, quantity, shown, plotted);
    if (own["rows"] != 0) json["quantities"][std::string(name_of(quantity))] = std::move(own);
  }
  return json;
}

}  // namespace

Json validation_json(const Suite& suite, const std::vector<Prediction>& predictions, std::size_t shown) {
  return suite_json(suite, predictions, shown, false);
}

Json plotted_json(const Suite& suite, const std::vector<Prediction>& predictions) {
  constexpr std::size_t kWorstListed = 8;
  return suite_json(suite, predictions, kWorstListed, true);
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
          compared.measured ? Json(error_pct(compared.simulated.value, compared.measured.value)) : Json()},
         {"suite", suite.name}});
  }
  return rows;
}

Json calibration_json(const Calibration& calibration, const std::filesystem::path& folder) {
  Json json = versioned();
  json["device"] = calibration.device;
  for (const CalibrationFile& file : calibration.files)
    json["files"].push_back((folder / file.name).string());
  for (const SuiteFit& suite : calibration.suites) {
    const Json scores{
        {"fitted", score_json(suite.fitted)},
        {"cross_validated", suite.cross_validated.rows > 0 ? score_json(suite.cross_validated) : Json()}};
    Json& suites = json["suites"];
    const bool time = suite.quantity == Measured::latency_us;
    if (time || suites.empty() || suites.back()["suite"] != suite.name)
      suites.push_back({{"suite", suite.name}});
    if (time) {
      suites.back().update(scores);
      suites.back()["roofline"] = score_json(suite.roofline);
    } else {
      suites.back()["quantities"][std::string(name_of(suite.quantity))] = scores;
    }
  }
  json["warnings"] = calibration.warnings;
  json["wild_rows"] = calibration.wild_rows;
  return json;
}

}  // namespace tilesim
