// The page of `validate`.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/node.hpp"
#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

constexpr double kBand = 1.25;
constexpr const char* kBandPaint = "#e3e6ea";

// How one measured quantity is named and shown.
struct Kind {
  const char* key;  // under "quantities"; empty for time
  const char* name;
  const char* unit;
  double size;  // of that unit, in the column's
  NumberFormat format;

  bool is_time() const { return *key == '\0'; }
  Node of(const Node& suite) const { return is_time() ? suite : suite["quantities"][key]; }
};

constexpr Kind kKinds[] = {{"", "time", "us", 1, as_time},
                           {"energy_j", "energy", "mJ", 1e-3, as_energy},
                           {"hbm_bytes", "HBM traffic", "MB", 1e6, as_bytes},
                           {"l2_bytes", "L2 traffic", "MB", 1e6, as_bytes},
                           {"memory_bytes", "memory", "GB", 1e9, as_bytes}};

// Measured across, and predicted up.
std::vector<Point> points_of(const Node& suite, const Kind& kind) {
  const std::vector<double> measured = kind.of(suite)["measured"].numbers();
  const std::vector<double> predicted = kind.of(suite)["predicted"].numbers();
  std::vector<Point> points(measured.size());
  for (std::size_t row = 0; row < points.size(); ++row)
    points[row] = {measured[row] / kind.size, predicted.at(row) / kind.size};
  return points;
}

Markup agreement_panels(std::vector<Point> points, const Kind& kind) {
  if (points.empty()) return {};
  constexpr double kWidth = 400;
  constexpr double kHeight = 320;
  // One wild row must not flatten the rest.
  constexpr double kWorstDrawn = 200;
  std::vector<double> times;
  std::vector<double> errors{-30, 30};
  std::vector<Point> residuals;
  for (Point& point : points) {
    residuals.push_back({point.x, 100 * (point.y / point.x - 1)});
    // A prediction of no traffic at all has no place on a logarithmic scale.
    if (point.y <= 0) point.y = point.x / 100;
    times.insert(times.end(), {point.x, point.y});
    errors.push_back(std::min(kWorstDrawn, 1.05 * residuals.back().y));
  }
  const Scale time = Scale::log(times);
  const double low = time.low;
  const double high = time.high;
  const Axis measured{time, fmt::format("Measured {}, {}", kind.name, kind.unit)};

  Plot times_plot(kWidth, kHeight, measured, {time, fmt::format("Predicted {}, {}", kind.name, kind.unit)});
  times_plot.area({{low, low},
                   {low, low * kBand},
                   {high / kBand, high},
                   {high, high},
                   {high, high / kBand},
                   {low * kBand, low}},
                  kBandPaint);
  times_plot.cloud(points, kNavy);
  times_plot.line({{low, low}, {high, high}}, kVermilion, 1);

  Plot errors_plot(kWidth, kHeight, measured, {Scale::linear(errors), "Error, % of measured"});
  const double above = 100 * (kBand - 1);
  const double below = 100 * (1 / kBand - 1);
  errors_plot.area({{low, above}, {high, above}, {high, below}, {low, below}}, kBandPaint);
  errors_plot.cloud(residuals, kNavy);
  errors_plot.line({{low, 0}, {high, 0}}, kVermilion, 1);

  const auto beyond =
      std::ranges::count_if(residuals, [](const Point& point) { return point.y > kWorstDrawn; });
  return styled("div", "panels",
                element("div", times_plot.markup(fmt::format("Predicted against measured {}", kind.name))) +
                    element("div", errors_plot.markup("Residuals"))) +
         (beyond > 0 ? note(fmt::format("Rows beyond +{}%, drawn at the top edge: {}.", kWorstDrawn, beyond))
                     : Markup());
}

Markup score_table(const std::vector<Node>& suites) {
  Table table({"file", "quantity", ">rows", ">mean", ">median", ">90th percentile", ">bias"});
  for (const Node& suite : suites) {
    for (const Kind& kind : kKinds) {
      const Node score = kind.of(suite);
      if (score["rows"].number() == 0) continue;
      table.add({suite["suite"].text(), kind.name, shown(score["rows"], as_count),
                 shown(score["mean_pct"], as_percent), shown(score["median_pct"], as_percent),
                 shown(score["p90_pct"], as_percent), shown(score["bias_pct"], as_signed_percent)});
    }
  }
  return table.markup();
}

Markup worst_rows(const Node& suite) {
  Table table({">line", "quantity", ">measured", ">predicted", ">error", "row"});
  for (const Kind& kind : kKinds) {
    for (const Node& row : kind.of(suite)["worst"].items()) {
      table.add({shown(row["line"], as_count), kind.name,
                 shown(row[kind.is_time() ? "latency_us" : "measured"], kind.format),
                 shown(row[kind.is_time() ? "predicted_us" : "predicted"], kind.format),
                 shown(row["error_pct"], as_signed_percent), row["row"].text()});
    }
  }
  return table.markup();
}

// The worst first, until the page would grow too large to pass around.
Markup each_file(const std::vector<Node>& suites) {
  constexpr std::size_t kMostBytes = 1'200'000;
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t index = 0; index < suites.size(); ++index) {
    if (!worst_rows(suites[index]).empty()) order.emplace_back(-suites[index]["mean_pct"].number(), index);
  }
  std::ranges::sort(order);
  Markup drawn;
  for (std::size_t done = 0; done < order.size(); ++done) {
    if (drawn.source().size() > kMostBytes)
      return drawn +
             note(fmt::format("The {} files with less error are not drawn singly.", order.size() - done));
    const Node& suite = suites[order[done].second];
    Markup panels;
    for (const Kind& kind : kKinds) panels += agreement_panels(points_of(suite, kind), kind);
    drawn += folded(element("b", suite["suite"].text()) + ": " + shown(suite["mean_pct"], as_percent),
                    panels + worst_rows(suite));
  }
  return drawn;
}

Markup counter_table(const Node& rows) {
  Table table({">line", "level", ">measured", ">simulated", ">error", "row"});
  for (const Node& row : rows.items()) {
    table.add({shown(row["line"], as_count), row["level"].text(), shown(row["measured_bytes"], as_bytes),
               shown(row["simulated_bytes"], as_bytes), shown(row["error_pct"], as_signed_percent),
               row["row"].text()});
  }
  return table.markup();
}

std::string validation_page(const Node& validation) {
  const std::vector<Node> suites = validation["suites"].items();
  Markup body;
  for (const Node& suite : suites) {
    if (suite["unpredicted_rows"].number() > 0)
      body += warning(suite["suite"].text() + ": " + shown(suite["unpredicted_rows"], as_count) +
                      " of its rows could not be simulated, and are left out.");
    if (suite["skipped_rows"].number() > 0 && suite["rows"].number() > 0)
      body += note(suite["suite"].text() + ": " + shown(suite["skipped_rows"], as_count) +
                   " of its rows have no measured time, and are skipped.");
  }
  body += note(
      "Nothing here is cross-validated: where the parameters were fitted on these rows, these are fitted "
      "errors.");
  std::string lead;
  for (const Kind& kind : kKinds) {
    std::vector<Point> points;
    double error_sum = 0;
    for (const Node& suite : suites) {
      const std::vector<Point> own = points_of(suite, kind);
      points.insert(points.end(), own.begin(), own.end());
      error_sum += kind.of(suite)["mean_pct"].number() * kind.of(suite)["rows"].number();
    }
    if (points.empty()) continue;
    lead += fmt::format("{}The mean error{} is {} over {} row{}.", lead.empty() ? "" : " ",
                        kind.is_time() ? "" : fmt::format(" in {}", kind.name),
                        as_percent(error_sum / points.size()), points.size(), points.size() == 1 ? "" : "s");
    body += section(
        fmt::format("Predicted against measured {}, and the residuals", kind.name),
        fmt::format("The grey band is a factor of 1.25 either way. Above the line, tilesim is too {}.",
                    kind.is_time() ? "slow" : "high"),
        agreement_panels(points, kind));
  }
  body += section("Errors", "Absolute, in percent of the measurement; the bias keeps its sign.",
                  score_table(suites));
  body += suites.size() == 1
              ? section("The worst rows", "", worst_rows(suites.front()))
              : section("Each file", "Its pictures and its worst rows, the largest mean error first.",
                        each_file(suites));
  body += section("Traffic against Nsight Compute", "", counter_table(validation["traffic"]));
  body += section("Inputs", "", inputs_of(validation));
  const std::string what =
      suites.size() == 1 ? suites.front()["suite"].text() : fmt::format("{} files", suites.size());
  return page("Simulated against measured: " + what, lead.empty() ? "No row could be simulated." : lead,
              body);
}

}  // namespace
}  // namespace tilesim::report

std::string tilesim::validation_report(const nlohmann::ordered_json& validation) {
  return report::validation_page(report::Node(validation));
}
