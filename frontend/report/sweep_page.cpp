// The page of `sweep`.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/slice_pictures.hpp"

namespace tilesim::report {
namespace {

std::string point_in_words(const Node& sweep, const Node& row) {
  std::string words;
  for (const Node& key : sweep["keys"].items())
    words += fmt::format("{}{} = {}", words.empty() ? "" : ", ", key.text(), row[key.text()].text());
  return shortened(words, 1600);
}

std::string sweep_title(const Node& sweep) {
  std::string title = "A sweep";
  for (const Node& input : sweep["inputs"].items()) {
    const std::string key = input["key"].text();
    if (key == "model" || key == "op" || key == "workload" || key == "hw")
      title += (key == "hw" ? " on " : " of ") + input["value"].text();
  }
  return title;
}

std::string sweep_verdict(const Node& sweep) {
  const Node fastest = sweep["front"].at(0);
  if (!fastest) return "No point is feasible.";
  return fmt::format("The fastest feasible point takes {}, and is bound by {}: {}.",
                     as_time(fastest["time_us"].number()), fastest["bound"].text(),
                     point_in_words(sweep, fastest));
}

// From the least to the most, since a front is about differences.
Scale snug_scale(const std::vector<double>& values) {
  const auto [low, high] = std::ranges::minmax(values);
  if (high > 12 * low) return Scale::log(values, 1.2);
  const double margin = std::max(0.06 * (high - low), 0.01 * high);
  return {std::max(0.0, low - margin), high + margin};
}

Markup front_panel(const Node& sweep, const char* cost, const char* title, const char* symbol) {
  std::vector<Point> feasible;
  std::vector<Point> others;
  std::vector<Point> front;
  for (const Node& point : sweep["cloud"].items())
    (point["feasible"].number() > 0 ? feasible : others)
        .push_back({point[cost].number(), point["time_us"].number()});
  const std::vector<Node> rows = sweep["front"].items();
  front.reserve(rows.size());
  for (const Node& row : rows)
    front.push_back({row[cost].number() * row["devices"].number(), row["time_us"].number()});
  double longest = 0;
  double dearest = 0;
  for (const auto* points : {&feasible, &others, &front}) {
    for (const Point& point : *points) {
      longest = std::max(longest, point.y);
      dearest = std::max(dearest, point.x);
    }
  }
  const AxisUnit unit = time_unit(longest);
  const bool small = dearest < 0.1;
  std::vector<double> xs;
  std::vector<double> ys;
  for (auto* points : {&feasible, &others, &front}) {
    for (Point& point : *points) {
      xs.push_back(point.x *= small ? 1000 : 1);
      ys.push_back(point.y /= unit.size);
    }
  }
  Plot plot(400, 320, {snug_scale(xs), fmt::format("{}, {}{}", title, small ? "m" : "", symbol)},
            {snug_scale(ys), "Time, " + unit.symbol});
  plot.cloud(others, "#9aa2ab");
  plot.cloud(feasible, kBlue);
  for (std::size_t index = 0; index < rows.size(); ++index)
    plot.mark(front[index], Shape::disc, kVermilion, point_in_words(sweep, rows[index]));
  return element("div", plot.markup(title));
}

Markup front_table(const Node& sweep) {
  constexpr std::size_t kMostRows = 20;
  std::vector<std::string> headings;
  for (const Node& key : sweep["keys"].items()) headings.push_back(key.text());
  headings.insert(headings.end(), {">time", "bound", ">energy a device", ">area a device, mm2"});
  Table table(headings);
  const std::size_t size = sweep["front"].size();
  const std::size_t count = std::min(size, kMostRows);
  for (std::size_t place = 0; place < count; ++place) {
    const Node row = sweep["front"].at(place * (size - 1) / std::max<std::size_t>(1, count - 1));
    std::vector<Markup> cells;
    for (const Node& key : sweep["keys"].items()) cells.emplace_back(shortened(row[key.text()].text(), 400));
    cells.insert(cells.end(), {shown(row["time_us"], as_time), row["bound"].text(),
                               shown(row["energy_j"], as_energy), shown(row["area_mm2"], as_number)});
    table.add(cells);
  }
  const bool thinned = sweep["front_points"].number() > kMostRows;
  return table.markup() +
         (thinned ? note(fmt::format("These are {} of the front, evenly spread. --format csv prints it all.",
                                     kMostRows))
                  : Markup());
}

Markup front_section(const Node& sweep) {
  if (sweep["front"].size() == 0) return {};
  return styled("div", "legend",
                legend_entry(kVermilion, "on the front") + legend_entry(kBlue, "feasible") +
                    legend_entry("#9aa2ab", "not feasible")) +
         styled(
             "div", "panels",
             front_panel(sweep, "area_mm2", "Area", "mm2") + front_panel(sweep, "energy_j", "Energy", "J")) +
         front_table(sweep);
}

std::string sweep_page(const Node& sweep) {
  Markup body = styled(
      "div", "cards",
      card("Points", shown(sweep["points"], as_count),
           sweep["samples"].number() > 0 ? "drawn at random" : "on a grid") +
          card("Feasible", shown(sweep["feasible_points"], as_count), "fit, and meet all constraints") +
          card("On the front", shown(sweep["front_points"], as_count), "of time, energy and area") +
          card("Could not run", shown(sweep["failed_points"], as_count)));
  for (const Node& text : sweep["warnings"].items()) body += warning(text.text());
  Markup curves;
  for (const Node& slice : sweep["curves"].items()) curves += curves_of(slice);
  body += section("Curves",
                  "\"At best\" is over the keys that a picture leaves out, or over a stretch of values. "
                  "Rings and thin lines "
                  "are not feasible. Of names, the first 16 are drawn.",
                  curves.empty() ? curves : styled("div", "panels", curves));
  Markup maps;
  for (const Node& slice : sweep["heat_maps"].items()) maps += heat_map_of(slice);
  body += section(
      "Heat map",
      "Over the two keys with the most values; paler is better. A figure in brackets is not feasible, and a "
      "dash has no point that ran.",
      maps);
  body += section("Pareto front",
                  "No feasible point beats these in time, energy and area at once, counting all its devices. "
                  "Areas are rough. Of a "
                  "large study, a sample is drawn.",
                  front_section(sweep));
  Table notes({">points", "why"});
  for (const Node& entry : sweep["notes"].items())
    notes.add({as_count(entry["points"].number()), shortened(entry["note"].text(), 3000)});
  body += section("Points that are not feasible",
                  "The first few reasons. Each row of the CSV file has its own, under note.", notes.markup());
  Markup inputs;
  for (const Node& input : sweep["inputs"].items())
    inputs += element("span", input["key"].text() + " " + element("b", input["value"].text()));
  body += section("Inputs", "", styled("div", "inputs", inputs));
  return page(sweep_title(sweep), sweep_verdict(sweep), body);
}

}  // namespace
}  // namespace tilesim::report

std::string tilesim::sweep_report(const nlohmann::ordered_json& sweep) {
  return report::sweep_page(report::Node(sweep));
}
