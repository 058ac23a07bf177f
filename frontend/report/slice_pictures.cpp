#include "frontend/report/slice_pictures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/report/bars.hpp"
#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/words/words.hpp"

namespace tilesim::report {
namespace {

constexpr std::array kLinePaints{kNavy, kVermilion, kBlue, kAmber, "#44aa99", "#661133"};

std::vector<double> slice_figures(const Node& slice, std::string_view key) {
  std::vector<double> values;
  for (const Node& line : slice["cells"].items()) {
    for (const Node& cell : line.items()) {
      if (cell) values.push_back(cell[key].number());
    }
  }
  return values;
}

// A column's name, without a unit that its picture replaces.
struct Measured {
  std::string name;
  AxisUnit unit;
  NumberFormat format;
  bool less_is_better;
};

Measured measured_in(const Node& slice, double most) {
  const std::string column = slice["measure"].text();
  if (column == "tokens_per_s") return {"Throughput", {1, "tokens/s"}, as_number, false};
  const std::size_t dot = column.find('.');
  return {dot == std::string::npos ? "Time" : "Time of " + column.substr(0, dot), time_unit(most), as_time,
          true};
}

Scale scale_for(std::vector<double> values) {
  const auto [low, high] = std::ranges::minmax(values);
  if (low > 0 && high > 12 * low) return Scale::log(values, 1.2);
  values.push_back(kHeadroom * high);
  return Scale::linear(values);
}

std::string label_along(const Node& side, std::size_t index) {
  return value_in_words(side["labels"].at(index).text());
}

std::string line_name(const Node& slice, std::size_t line) {
  const Node down = slice["down"];
  return down["key"].text().empty() ? "" : down["key"].text() + " = " + label_along(down, line);
}

Markup bars_by_name(const Node& slice, const Measured& measured) {
  std::vector<Bar> bars;
  const std::size_t lines = slice["cells"].size();
  for (std::size_t index = 0; index < slice["across"]["labels"].size(); ++index) {
    for (std::size_t line = 0; line < lines; ++line) {
      const Node cell = slice["cells"].at(line).at(index);
      if (!cell) continue;
      const bool feasible = cell["feasible"].number() > 0;
      bars.push_back(
          {label_along(slice["across"], index) + (lines > 1 ? ", " + label_along(slice["down"], line) : ""),
           {{feasible && lines > 1 ? line_name(slice, line) : "", cell["value"].number(),
             feasible ? kLinePaints.at(line) : kGrey}},
           measured.format(cell["value"].number()) + (feasible ? "" : ", not feasible")});
    }
  }
  return bar_chart(bars, measured.name, measured.unit);
}

// From pale yellow through blue to navy, so that it reads in grey too.
std::string heat_paint(double share) {
  constexpr std::array<std::array<double, 3>, 3> kStops{{{253, 246, 200}, {98, 176, 214}, {11, 60, 133}}};
  const std::size_t stop = share < 0.5 ? 0 : 1;
  std::string paint = "#";
  for (std::size_t channel = 0; channel < 3; ++channel) {
    paint += fmt::format("{:02x}", std::lround(std::lerp(kStops[stop][channel], kStops[stop + 1][channel],
                                                         2 * share - static_cast<double>(stop))));
  }
  return paint;
}

}  // namespace

Markup curves_of(const Node& slice) {
  constexpr std::size_t kMostMarks = 30;
  std::vector<double> values = slice_figures(slice, "value");
  if (values.empty()) return {};
  const Measured measured = measured_in(slice, std::ranges::max(values));
  const std::string key = slice["across"]["key"].text();
  const Markup heading = element(
      "h3", fmt::format("{}{} by {}", measured.name, slice["exact"].number() > 0 ? "" : ", at best,", key));
  if (!slice["across"]["unit"]) return element("div", heading + bars_by_name(slice, measured));

  for (double& value : values) value /= measured.unit.size;
  const std::string unit = slice["across"]["unit"].text();
  const std::string across = key + (unit == "x" ? ", × the baseline's" : unit.empty() ? "" : ", " + unit);
  Plot plot(400, 280, {Scale::snug(slice_figures(slice, "at")), shortened(across, 320)},
            {scale_for(values), shortened(measured.name, 170) + ", " + measured.unit.symbol});
  Markup legend;
  for (std::size_t line = 0; line < slice["cells"].size(); ++line) {
    std::vector<Node> cells = slice["cells"].at(line).items();
    std::erase_if(cells, [](const Node& cell) { return !cell; });
    const auto place = [&](const Node& cell) {
      return Point{cell["at"].number(), cell["value"].number() / measured.unit.size};
    };
    const auto feasible = [](const Node& cell) { return cell["feasible"].number() > 0; };
    for (std::size_t index = 1; index < cells.size(); ++index) {
      plot.line({place(cells[index - 1]), place(cells[index])}, kLinePaints.at(line),
                feasible(cells[index - 1]) && feasible(cells[index]) ? 2 : 0.6);
    }
    for (std::size_t index = 0; cells.size() <= kMostMarks && index < cells.size(); ++index) {
      plot.mark(place(cells[index]), feasible(cells[index]) ? Shape::disc : Shape::ring, kLinePaints.at(line),
                fmt::format("{:g}: {}", cells[index]["at"].number(),
                            measured.format(cells[index]["value"].number())));
    }
    if (!line_name(slice, line).empty()) legend += legend_entry(kLinePaints.at(line), line_name(slice, line));
  }
  return element("div", heading + plot.markup("Curves") + styled("div", "legend", legend));
}

Markup heat_map_of(const Node& slice) {
  const std::vector<double> values = slice_figures(slice, "value");
  if (values.empty()) return {};
  const auto [least, most] = std::ranges::minmax(values);
  const Measured measured = measured_in(slice, most);
  // The whole range of colour must not go to a difference that is only noise.
  const Scale shade{least, std::max(most, 1.1 * least), true};
  const Markup above =
      element("th", "") + element("th", {{"colspan", std::to_string(slice["across"]["labels"].size())}},
                                  slice["across"]["key"].text());
  Markup head = element("th", slice["down"]["key"].text());
  for (const Node& label : slice["across"]["labels"].items())
    head += element("th", value_in_words(label.text()));
  Markup body;
  for (std::size_t line = 0; line < slice["cells"].size(); ++line) {
    Markup row = element("th", label_along(slice["down"], line));
    for (const Node& cell : slice["cells"].at(line).items()) {
      const double value = cell["value"].number();
      const double share =
          measured.less_is_better ? shade.place(value) : shade.place(least * most / std::max(value, least));
      const std::string text = as_number(value / measured.unit.size);
      const std::string paint =
          fmt::format("background:{};color:{}", heat_paint(share), share > 0.72 ? "#fff" : kInk);
      row += !cell                           ? element("td", "–")
             : cell["feasible"].number() > 0 ? element("td", {{"style", paint}}, text)
                                             : styled("td", "out", '(' + text + ')');
    }
    body += element("tr", row);
  }
  return element("h3", fmt::format("{}{}, {}", measured.name, slice["exact"].number() > 0 ? "" : ", at best",
                                   measured.unit.symbol)) +
         styled(
             "div", "scroll",
             styled("table", "heat",
                    element("thead", element("tr", above) + element("tr", head)) + element("tbody", body)));
}

}  // namespace tilesim::report
