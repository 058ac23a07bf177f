// The page of `sweep`.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/slice_pictures.hpp"
#include "frontend/words/words.hpp"

namespace tilesim::report {
namespace {

constexpr const char* kNotFeasible = "#9aa2ab";

std::string point_in_words(const Node& sweep, const Node& row) {
  std::string words;
  for (const Node& key : sweep["keys"].items())
    words += fmt::format("{}{} = {}", words.empty() ? "" : ", ", key.text(),
                         value_in_words(row[key.text()].text()));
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
  const Node best = sweep["front"].at(0);
  if (!best) return "No point is feasible.";
  const std::string first = sweep["objectives"].at(0)["name"].text();
  return fmt::format("The {} takes {}, and is bound by {}: {}.",
                     first == "time_us" ? "fastest feasible point" : "feasible point with the best " + first,
                     as_time(best["time_us"].number()), best["bound"].text(), point_in_words(sweep, best));
}

// An objective's title and unit, for values up to `largest`.
std::pair<std::string, double> axis_of(const std::string& name, double largest) {
  if (name.ends_with("flops_per_us")) return {"TFLOP/s", 1e6};
  if (name == "energy_per_flop_j") return {"Energy a FLOP, pJ", 1e-12};
  if (name == "tokens_per_s") return {"Tokens a second", 1};
  if (name == "area_mm2") return {"Area, mm2", 1};
  const bool small = largest < 0.1;
  if (name == "energy_j" || name == "energy_per_token_j")
    return {fmt::format("Energy{}, {}J", name == "energy_j" ? "" : " a token", small ? "m" : ""),
            small ? 1e-3 : 1};
  if (!name.ends_with("_us")) return {name, 1};
  const AxisUnit unit = time_unit(largest);
  return {fmt::format("{}, {}", name == "time_us" ? "Time" : name.substr(0, name.size() - 3), unit.symbol),
          unit.size};
}

// The places on the front that the table lists. Each has the number of its row there, in the pictures too.
std::vector<std::size_t> listed_places(const Node& sweep) {
  constexpr std::size_t kMostRows = 20;
  const std::size_t size = sweep["front"].size();
  const std::size_t count = std::min(size, kMostRows);
  std::vector<std::size_t> places(count);
  for (std::size_t row = 0; row < count; ++row)
    places[row] = row * (size - 1) / std::max<std::size_t>(1, count - 1);
  return places;
}

// The steps that bound what can be had in two objectives. The front comes best first in y.
std::vector<Point> staircase(const std::vector<Point>& front, bool more_is_better) {
  std::vector<Point> steps{front.front()};
  for (const Point& point : front) {
    const double best = steps.back().x;
    if (more_is_better ? point.x > best : point.x < best) steps.insert(steps.end(), {{best, point.y}, point});
  }
  return steps;
}

// The first objective up, against another. Nothing, if that one is the same everywhere.
Markup front_panel(const Node& sweep, std::size_t across) {
  std::vector<Point> feasible;
  std::vector<Point> others;
  std::vector<Point> front;
  const auto point_of = [&](const Node& entry) {
    return Point{entry["objectives"].at(across).number(), entry["objectives"].at(0).number()};
  };
  for (const Node& point : sweep["cloud"].items())
    (point["feasible"].number() > 0 ? feasible : others).push_back(point_of(point));
  const std::vector<Node> rows = sweep["front"].items();
  std::ranges::transform(rows, std::back_inserter(front), point_of);
  Point largest{0, 0};
  for (const auto* points : {&feasible, &others, &front}) {
    for (const Point& point : *points) largest = {std::max(largest.x, point.x), std::max(largest.y, point.y)};
  }
  const auto [title, x_unit] = axis_of(sweep["objectives"].at(across)["name"].text(), largest.x);
  const auto [y_title, y_unit] = axis_of(sweep["objectives"].at(0)["name"].text(), largest.y);
  std::vector<double> xs;
  std::vector<double> ys;
  for (auto* points : {&feasible, &others, &front}) {
    for (Point& point : *points) {
      xs.push_back(point.x /= x_unit);
      ys.push_back(point.y /= y_unit);
    }
  }
  if (std::ranges::min(xs) == std::ranges::max(xs)) return {};
  Plot plot(400, 320, {Scale::snug(xs), title}, {Scale::snug(ys), y_title});
  plot.cloud(others, kNotFeasible);
  plot.cloud(feasible, kBlue);
  plot.line(staircase(front, sweep["objectives"].at(across)["goal"].text() == "max"), kVermilion, 1);
  for (std::size_t index = 0; index < rows.size(); ++index)
    plot.mark(front[index], Shape::disc, kVermilion, point_in_words(sweep, rows[index]));
  for (int number = 0; const std::size_t place : listed_places(sweep))
    plot.label(front[place], std::to_string(++number));
  return element("div", plot.markup(title));
}

Markup front_table(const Node& sweep) {
  std::vector<std::string> headings{">#"};
  for (const Node& key : sweep["keys"].items()) headings.push_back(key.text());
  headings.insert(headings.end(), {">time", "bound", ">energy a device", ">area a device, mm2"});
  // The other objectives, and their units.
  std::vector<std::pair<std::size_t, double>> more;
  for (std::size_t index = 0; index < sweep["objectives"].size(); ++index) {
    const std::string name = sweep["objectives"].at(index)["name"].text();
    if (name == "time_us" || name == "energy_j" || name == "area_mm2") continue;
    const auto [title, unit] = axis_of(name, sweep["front"].at(0)["objectives"].at(index).number());
    const bool is_unit = title == "TFLOP/s";
    headings.push_back('>' + (is_unit ? title : lower(title.substr(0, 1)) + title.substr(1)));
    more.emplace_back(index, unit);
  }
  Table table(headings);
  const std::vector<std::size_t> places = listed_places(sweep);
  for (int number = 0; const std::size_t place : places) {
    const Node row = sweep["front"].at(place);
    std::vector<Markup> cells{std::to_string(++number)};
    for (const Node& key : sweep["keys"].items())
      cells.emplace_back(shortened(value_in_words(row[key.text()].text()), 400));
    cells.insert(cells.end(), {shown(row["time_us"], as_time), row["bound"].text(),
                               shown(row["energy_j"], as_energy), shown(row["area_mm2"], as_number)});
    for (const auto& [index, unit] : more)
      cells.emplace_back(as_number(row["objectives"].at(index).number() / unit));
    table.add(cells);
  }
  const bool thinned = sweep["front_points"].number() > as_double(places.size());
  return table.markup() +
         (thinned ? note(fmt::format("These are {} of the front, evenly spread. --format csv prints it all.",
                                     places.size()))
                  : Markup());
}

Markup front_section(const Node& sweep) {
  if (sweep["front"].size() == 0) return {};
  Markup panels;
  for (std::size_t across = 1; across < sweep["objectives"].size(); ++across)
    panels += front_panel(sweep, across);
  if (panels.empty()) return front_table(sweep);
  Markup legend =
      mark_entry(Shape::disc, kVermilion, "on the front") + mark_entry(Shape::disc, kBlue, "feasible");
  if (sweep["feasible_points"].number() < sweep["points"].number())
    legend += mark_entry(Shape::disc, kNotFeasible, "not feasible");
  return styled("div", "legend", legend) + styled("div", "panels", panels) + front_table(sweep);
}

std::string sweep_page(const Node& sweep) {
  std::string objectives;
  for (const Node& objective : sweep["objectives"].items())
    objectives += (objectives.empty() ? "" : ", ") + objective["name"].text();
  Markup body = styled(
      "div", "cards",
      card("Points", shown(sweep["points"], as_count),
           sweep["samples"].number() > 0 ? "drawn at random" : "on a grid") +
          card("Feasible", shown(sweep["feasible_points"], as_count), "fit, and meet all constraints") +
          card("On the front", shown(sweep["front_points"], as_count), "that no other beats") +
          card("Could not run", shown(sweep["failed_points"], as_count)));
  for (const Node& text : sweep["warnings"].items()) body += warning(text.text());
  Markup curves;
  for (const Node& slice : sweep["curves"].items()) curves += curves_of(slice);
  body += section("Curves",
                  "Each point is the best over the keys that its picture leaves out. A ring or a thin line "
                  "is not feasible. A key that takes names shows its first 16.",
                  curves.empty() ? curves : styled("div", "panels", curves));
  Markup maps;
  for (const Node& slice : sweep["heat_maps"].items()) maps += heat_map_of(slice);
  body += section(
      "Heat map",
      "Over the two keys with the most values; paler is better. A figure in brackets is not feasible, and a "
      "dash has no point that ran.",
      maps);
  body += section(
      "Pareto front",
      "No feasible point beats these in " + objectives +
          " at once, counting all its devices. The numbers are those of the table, and a line joins the best "
          "in its picture's two objectives. Areas are rough, and a large study is drawn from a sample.",
      front_section(sweep));
  Table notes({">points", "note"});
  for (const Node& entry : sweep["notes"].items())
    notes.add({as_count(entry["points"].number()), shortened(entry["note"].text(), 3000)});
  body += section("Warnings, and points that are not feasible",
                  "The first few. Each row of the CSV file has its own, under note.", notes.markup());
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
