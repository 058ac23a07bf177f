// The page of `compare`.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/page.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

std::string compared_time(const Node& run) {
  if (!run["metric_us"]) return as_time(run["time_us"].number());
  return fmt::format("{} in {}", as_time(run["metric_us"].number()), run["inputs"]["metric"].text());
}

std::string comparison_verdict(const std::vector<Node>& runs) {
  const Node& baseline = runs.front();
  const Node& best = *std::ranges::max_element(runs.begin() + 1, runs.end(), {},
                                               [](const Node& run) { return run["speedup"].number(); });
  const auto fit = [](const Node& run) { return run["fits"].number() > 0 ? "" : ", and does not fit"; };
  const std::string was = baseline["bound"].text();
  const std::string now = best["bound"].text();
  return fmt::format("The baseline, {}, takes {}{}. {}{} takes {}, a speed-up of {}{}; the bottleneck {}.",
                     baseline["label"].text(), compared_time(baseline), fit(baseline),
                     runs.size() > 2 ? "The fastest of the others, " : "The other, ",
                     best["label"].text() + ',', compared_time(best), as_factor(best["speedup"].number()),
                     fit(best),
                     was == now ? "is still " + now : fmt::format("moves from {} to {}", was, now));
}

Markup moved(const Node& before, const Node& after) {
  if (!before || !after || before.text() == after.text()) return after.text();
  return styled("b", "whole", before.text() + " → " + after.text());
}

Markup whole_runs(const std::vector<Node>& runs, Palette& palette) {
  const bool generates =
      std::ranges::any_of(runs, [](const Node& run) { return static_cast<bool>(run["ttft_us"]); });
  std::vector<std::string> headings{
      "run", ">time", ">speed-up", "bound", ">tokens/s", ">energy a token", ">clock, MHz", ">memory", "fits"};
  if (generates) headings.insert(headings.end(), {">first token", ">each later"});
  Table table(headings);
  std::vector<Bar> bars;
  double longest = 0;
  for (const Node& run : runs) {
    longest = std::max(longest, run["time_us"].number());
    bars.push_back({run["label"].text(), wait_parts(run, palette),
                    element("b", shown(run["time_us"], as_time)) + " · " + shown(run["speedup"], as_factor)});
    std::vector<Markup> cells{run["label"].text(),
                              shown(run["time_us"], as_time),
                              shown(run["speedup"], as_factor),
                              moved(runs.front()["bound"], run["bound"]),
                              shown(run["tokens_per_s"], as_number),
                              shown(run["energy_per_token_j"], as_energy),
                              shown(run["clock_mhz"], as_count),
                              as_bytes(memory_needed(run)),
                              run["fits"].number() > 0 ? "yes" : element("b", "no")};
    if (generates)
      cells.insert(cells.end(), {shown(run["ttft_us"], as_time), shown(run["tpot_us"], as_time)});
    table.add(cells);
  }
  return bar_chart(bars, "Time", time_unit(longest)) + table.markup();
}

Markup operator_speedups(const Node& comparison, std::size_t index, Palette& palette) {
  std::vector<Bar> bars;
  for (const Node& op : comparison["ops"].items()) {
    const Node before = op["time_us"].at(0);
    const Node after = op["time_us"].at(index);
    if (!before && !after) continue;
    const Node speedup = op["speedup"].at(index);
    const Node bound = op["bound"].at(index);
    Markup words = shown(before, as_time) + " → " + shown(after, as_time);
    if (speedup) words = element("b", shown(speedup, as_factor)) + " · " + words;
    if (!before || !after)
      words = before ? "gone; it took " + shown(before, as_time) : "new; it takes " + shown(after, as_time);
    Markup name = op["name"].text();
    if (speedup && bound.text() != op["bound"].at(0).text()) name += " " + moved(op["bound"].at(0), bound);
    bars.push_back({name, {}, words});
    if (speedup) bars.back().parts.push_back({bound.text(), speedup.number(), palette.paint(bound.text())});
  }
  return element("h3", comparison["runs"].at(index)["label"].text()) +
         bar_chart(bars, "Speed-up over the baseline", {1, "×"}, 1);
}

std::string comparison_page(const Node& comparison) {
  const std::vector<Node> runs = comparison["runs"].items();
  Palette palette;
  Markup body;
  for (const Node& run : runs) {
    for (const Node& text : run["warnings"].items())
      body += warning(run["label"].text() + ": " + text.text());
  }
  body += section("Side by side", "Each run's time, split by what it waited for.", whole_runs(runs, palette));
  Markup speedups;
  for (std::size_t index = 1; index < runs.size(); ++index)
    speedups += operator_speedups(comparison, index, palette);
  body += section(
      "Speed-up by operator",
      "The black line is the baseline. A bar has the colour of what now bounds it, and an arrow by its "
      "name shows where the bottleneck moved.",
      speedups);
  Markup each;
  for (const Node& run : runs) {
    each += element("h3", run["label"].text()) +
            element("p", run["explanation"]["title"].text() + ". " + run["explanation"]["verdict"].text()) +
            note("Basis: " + basis_of(run) + ".") + inputs_of(run) +
            folded("Its roofline", roofline(run, palette));
  }
  body += section("Each run", "Its verdict, its basis, and what is needed to repeat it.", each);
  return page(
      fmt::format("{} runs compared, from {}", runs.size(), runs.front()["explanation"]["title"].text()),
      comparison_verdict(runs), body);
}

}  // namespace
}  // namespace tilesim::report

std::string tilesim::comparison_report(const nlohmann::ordered_json& comparison) {
  return report::comparison_page(report::Node(comparison));
}
