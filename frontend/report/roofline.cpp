// The hierarchical roofline: a ceiling for each memory level, and each operator against main memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "frontend/report/page.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

constexpr double kTera = 1e12;
// Of more operators than the first, only as many as the second get a label wherever they lie.
constexpr std::size_t kCrowd = 14;
constexpr std::size_t kAlwaysNamed = 6;
constexpr std::size_t kMostNamed = 24;

struct RoofPoint {
  std::string name;
  Point at;  // FLOP/B and TFLOP/s
  bool matrix = true;
  double seconds = 0;
};

RoofPoint roof_point(std::string name, const Node& timed, const std::string& level, double busy_us = 0) {
  const bool matrix = timed["flops"].number() > 0;
  const double flops = timed[matrix ? "flops" : "vector_flops"].number();
  const double bytes = timed["traffic_bytes"][level].number();
  // What runs under another stream's work adds no time, but has its own rate.
  const double seconds = std::max(timed["time_us"].number(), busy_us) * 1e-6;
  return {std::move(name),
          {bytes > 0 ? flops / bytes : HUGE_VAL, seconds > 0 ? flops / seconds / kTera : 0},
          matrix,
          seconds};
}

void draw_ceilings(Plot& plot, const Node& device, const Scale& x, const Scale& y, bool wide,
                   Palette& palette) {
  const double peak = device["peak_flops"].number() / kTera;
  const double vector_peak = device["vector_flops"].number() / kTera;
  const double ridge = device["ridge"].number();
  double fastest = 0;
  for (const Node& level : device["levels"].items()) {
    const double rate = level["bytes_per_s"].number() / kTera;
    const std::string name = level["name"].text();
    fastest = std::max(fastest, rate);
    const double from = std::max(x.low, y.low / rate);
    plot.line({{from, from * rate}, {peak / rate, peak}}, palette.paint(name));
    double middle = std::sqrt(from * peak / rate);
    // Not where the vector ceiling crosses, which it would seem to name.
    if (std::abs(y.place(middle * rate) - y.place(vector_peak)) < 0.03)
      middle = std::sqrt(middle * peak / rate);
    plot.line_label({middle, middle * rate}, name);
  }
  plot.line({{vector_peak / fastest, vector_peak}, {x.high, vector_peak}}, kAmber, 2, "6 3");
  plot.line({{peak / fastest, peak}, {x.high, peak}}, kVermilion);
  plot.line({{ridge, y.low}, {ridge, peak}}, kInk, 1, "2 3");
  plot.label({ridge, y.low * 1.5}, fmt::format("ridge {}{}", as_number(ridge), wide ? " FLOP/B" : ""));
  plot.line_label({std::sqrt(ridge * x.high), vector_peak}, "vector");
  plot.line_label({std::sqrt(ridge * peak / fastest) / 2, peak}, "matrix");
}

Markup roof_legend(const Node& device, Palette& palette) {
  Markup ceilings = legend_entry(kVermilion, "matrix, " + device["dtype"].text() + " " +
                                                 shown(device["peak_flops"], as_flop_rate)) +
                    legend_entry(kAmber, "vector " + shown(device["vector_flops"], as_flop_rate));
  for (const Node& level : device["levels"].items()) {
    const std::string name = level["name"].text();
    ceilings += legend_entry(palette.paint(name), name + " " + shown(level["bytes_per_s"], as_bandwidth));
  }
  return styled("div", "legend", ceilings) +
         styled("div", "legend",
                mark_entry(Shape::disc, kInk, "an operator's matrix FLOPs") +
                    mark_entry(Shape::diamond, kAmber, "its vector FLOPs, if it has no others") +
                    mark_entry(Shape::ring, kBlue, "the whole run, against the level of that colour"));
}

}  // namespace

Markup roofline(const Node& run, Palette& palette) {
  const Node device = run["explanation"]["device"];
  const std::vector<Node> levels = device["levels"].items();
  const std::string main_memory = device["main_memory"].text();
  const double peak = device["peak_flops"].number() / kTera;
  std::vector<RoofPoint> ops;
  std::string idle;
  std::string cached;
  for (const Node& op : run["ops"].items()) {
    const RoofPoint point = roof_point(op["name"].text(), op, main_memory, op["busy_us"].number());
    if (point.at.y > 0) ops.push_back(point);
    std::string& list = point.at.y > 0 ? cached : idle;
    if (point.at.y == 0 || std::isinf(point.at.x)) list += (list.empty() ? "" : ", ") + point.name;
  }
  if (ops.empty()) return {};
  // The longest get the nearest places for their labels.
  std::ranges::stable_sort(ops, std::greater{}, &RoofPoint::seconds);

  std::vector<RoofPoint> wholes;
  std::vector<double> xs{device["ridge"].number() * 4};
  std::vector<double> ys{peak * 2, device["vector_flops"].number() / kTera};
  for (const Node& level : levels) {
    const RoofPoint whole = roof_point(level["name"].text(), run, level["name"].text());
    if (std::isfinite(whole.at.x)) wholes.push_back(whole);
    xs.push_back(peak * kTera / level["bytes_per_s"].number() / 2);
  }
  for (const std::vector<RoofPoint>* points : {&ops, &wholes}) {
    for (const RoofPoint& point : *points) {
      xs.push_back(point.at.x);
      ys.push_back(point.at.y);
    }
  }
  const Scale x = Scale::log(xs, 2);
  const Scale y = Scale::log(ys, 2);

  const auto draw = [&](double width) {
    const bool wide = width == kWide;
    Plot plot(width, wide ? 500 : 420, {x, "Arithmetic intensity, FLOP/B"}, {y, "Achieved rate, TFLOP/s"});
    draw_ceilings(plot, device, x, y, wide, palette);
    const auto tip = [](const std::string& name, Point at) {
      return fmt::format("{}: {} at {} FLOP/B", name, as_flop_rate(at.y * kTera),
                         std::isinf(at.x) ? "∞" : as_number(at.x));
    };
    for (const RoofPoint& whole : wholes)
      plot.mark(whole.at, Shape::ring, palette.paint(whole.name),
                tip("the run against " + whole.name, whole.at));
    // A phone has room only for numbers.
    Markup key;
    for (std::size_t index = 0; index < ops.size(); ++index) {
      const RoofPoint& op = ops[index];
      plot.mark(op.at, op.matrix ? Shape::disc : Shape::diamond, op.matrix ? kInk : kAmber,
                tip(op.name, op.at));
      std::string label = wide ? op.name : std::to_string(index + 1);
      if (ops.size() <= kCrowd || index < kAlwaysNamed) {
        plot.label(op.at, std::move(label));
      } else if (index < kMostNamed) {
        plot.minor_label(op.at, std::move(label));
      }
      key += element("span", element("b", std::to_string(index + 1)) + " " + op.name);
    }
    return plot.markup("Roofline") + (wide ? Markup() : styled("div", "legend", key));
  };
  Markup drawn = roof_legend(device, palette) + at_both_widths(draw);
  if (ops.size() > kCrowd)
    drawn += note("Only the longest operators are named. Point at a mark for its name.");
  if (!cached.empty())
    drawn += note(fmt::format("At the right edge, with no {} traffic: {}.", main_memory, cached));
  if (!idle.empty()) drawn += note(fmt::format("Not drawn, having no arithmetic: {}.", idle));
  return drawn;
}

}  // namespace tilesim::report
