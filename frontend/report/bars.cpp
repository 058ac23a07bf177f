#include "frontend/report/bars.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/palette.hpp"

namespace tilesim::report {
namespace {

constexpr double kLeastShare = 1e-4;

std::string across(double share) { return fmt::format("{:.2f}%", 100 * share); }

Markup upright(std::string_view style, const std::string& x, double top, double bottom) {
  return element("line", {{"class", style}, {"x1", x}, {"x2", x}, {"y1", top}, {"y2", bottom}}, {});
}

// The parts that can be seen, in the order in which they are stacked.
Markup bar_legend(const std::vector<Bar>& bars, double full_length) {
  constexpr double kLeastSeen = 2e-3;
  std::vector<Bar::Part> longest;
  for (const Bar& bar : bars) {
    for (const Bar::Part& part : bar.parts) {
      const auto known = std::ranges::find(longest, part.name, &Bar::Part::name);
      if (known == longest.end()) {
        longest.push_back(part);
      } else {
        known->value = std::max(known->value, part.value);
      }
    }
  }
  Markup entries;
  for (const Bar::Part& part : longest) {
    if (!part.name.empty() && part.value >= kLeastSeen * full_length)
      entries += legend_entry(part.paint, part.name);
  }
  return styled("div", "legend", entries);
}

Markup bar_axis(const Scale& scale, const std::string& title) {
  const auto centred = [](std::string_view style, const std::string& x, double y, const std::string& text) {
    return element("text", {{"class", style}, {"x", x}, {"y", y}, {"text-anchor", "middle"}}, text);
  };
  Markup axis = element("line", {{"class", "rule"}, {"x2", "100%"}, {"y1", 1}, {"y2", 1}}, {});
  for (const double tick : scale.ticks(6)) {
    const std::string x = across(scale.place(tick));
    axis += upright("rule", x, 1, 5) + centred("tick", x, 17, tick_text(tick));
  }
  return styled("svg", "axis", axis + centred("name", "50%", 34, title));
}

}  // namespace

Markup bar_chart(const std::vector<Bar>& bars, std::string_view quantity, const AxisUnit& unit,
                 double limit) {
  std::vector<double> lengths{limit / unit.size};
  for (const Bar& bar : bars) {
    lengths.push_back(0);
    for (const Bar::Part& part : bar.parts) lengths.back() += part.value / unit.size;
  }
  const Scale scale = Scale::linear(lengths);

  Markup rows;
  for (const Bar& bar : bars) {
    Markup shapes;
    double start = 0;
    for (const Bar::Part& part : bar.parts) {
      const double share = scale.place(part.value / unit.size);
      if (share < kLeastShare) continue;
      shapes += element(
          "rect", {{"x", across(start)}, {"width", across(share)}, {"height", 16}, {"fill", part.paint}},
          element("title", fmt::format("{} {:.4g} {}", part.name, part.value / unit.size, unit.symbol)));
      start += share;
    }
    if (limit > 0) {
      const std::string x = across(scale.place(limit / unit.size));
      shapes += upright("halo", x, 0, 16) + upright("limit", x, -2, 18);
    }
    rows += element("span", bar.name) + element("svg", shapes) + styled("span", "value", bar.value);
  }
  const std::string title = fmt::format("{}{}{}", quantity, unit.symbol.empty() ? "" : ", ", unit.symbol);
  return bar_legend(bars, scale.high * unit.size) + styled("div", "bars", rows + bar_axis(scale, title));
}

}  // namespace tilesim::report
