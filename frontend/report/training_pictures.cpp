#include "frontend/report/training_pictures.hpp"

#include <set>

#include "frontend/report/bars.hpp"
#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/words/words.hpp"

namespace tilesim::report {
namespace {

Markup time_spent(const Node& run) {
  const double total = run["time_us"].number();
  std::vector<Bar> bars;
  for (const Node& part : run["spent_us"].items()) {
    if (part.number() < 0.0005 * total) continue;
    bars.push_back({spent_in_words(part.key()),
                    {{"", part.number(), part.key() == "useful" ? kVermilion : kBlue}},
                    shown(part, as_time) + " · " + as_share(part.number() / total)});
  }
  return bar_chart(bars, "Time", time_unit(total));
}

double drawn_end(const Node& schedule) {
  double end = 0;
  for (const Node& stage : schedule["stages"].items()) end = std::max(end, stage["updated_us"].number());
  return end;
}

// Passes of one kind that are less than a pixel apart are drawn as one, so the size is bounded.
Markup stage_lane(const Node& schedule, const Node& stage, const Box& lane) {
  const double end = drawn_end(schedule);
  Markup drawn;
  const auto draw = [&](const Node& from, const Node& to, const char* paint, const std::string& tip) {
    const auto across = [&](const Node& time) { return lane.left + lane.width() * time.number() / end; };
    const double gap = across(to) - across(from) > 4 ? 0.6 : 0;
    if (to.number() > from.number())
      drawn += svg_rect({across(from), lane.top, across(to) - gap, lane.bottom}, paint, tip);
  };
  const std::vector<Node> passes = stage["passes"].items();
  const bool crowded = as_double(passes.size()) > lane.width() / 2;
  for (std::size_t first = 0, last = 0; first < passes.size(); first = ++last) {
    while (crowded && last + 1 < passes.size() &&
           (passes[last + 1]["end_us"].number() - passes[first]["start_us"].number()) * lane.width() <
               2 * end)
      ++last;
    const std::string name = passes[first]["pass"].text();
    draw(passes[first]["start_us"], passes[last]["end_us"], name == "forward" ? kSky : kNavy,
         crowded ? "" : fmt::format("{} of micro-batch {}", name, passes[first]["micro_batch"].number()));
  }
  draw(stage["passes_end_us"], stage["reduced_us"], kAmber, "reduction");
  draw(schedule["update_start_us"], stage["updated_us"], kVermilion, "update");
  return drawn;
}

Markup schedule_picture(const Node& schedule) {
  constexpr double kNames = 64;
  const std::vector<Node> stages = schedule["stages"].items();
  const double pitch = stages.size() > 16 ? 6 : 20;
  const double height = pitch * as_double(stages.size());
  const auto draw = [&](double width) {
    const double right = width - 16;  // leaves room for half a tick's text
    Markup lanes;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const double top = pitch * as_double(stage);
      if (pitch > 10 || stage % 4 == 0)
        lanes += svg_text({0, top + 13}, fmt::format("stage {}", stage), "start");
      lanes += stage_lane(schedule, stages[stage], {kNames, top, right, top + 0.85 * pitch});
    }
    lanes += time_axis({kNames, height}, right, drawn_end(schedule));
    return svg_picture(width, height + kAxisHeight, "The passes of each stage", lanes);
  };
  return styled("div", "legend",
                legend_entry(kSky, "forward") + legend_entry(kNavy, "backward") +
                    legend_entry(kAmber, "gradients' reduction") + legend_entry(kVermilion, "update")) +
         at_both_widths(draw);
}

Markup memory_over_step(const Node& schedule) {
  const std::vector<Node> stages = schedule["stages"].items();
  const AxisUnit time = time_unit(drawn_end(schedule));
  const double end = drawn_end(schedule) / time.size;
  double most = 0;
  for (const Node& stage : stages) {
    for (const Node& pass : stage["passes"].items()) most = std::max(most, pass["held_bytes"].number());
  }
  const AxisUnit bytes = byte_unit(most);
  return at_both_widths([&](double width) {
    Plot plot(width, 240, {Scale::linear({end}), "Time, " + time.symbol},
              {Scale::linear({kHeadroom * most / bytes.size}), "Held, " + bytes.symbol});
    for (const std::size_t stage : std::set<std::size_t>{0, stages.size() - 1}) {
      std::vector<Point> points{{0, stages[stage]["resting_bytes"].number() / bytes.size}};
      for (const Node& pass : stages[stage]["passes"].items()) {
        points.push_back({pass["start_us"].number() / time.size, points.back().y});
        points.push_back({pass["end_us"].number() / time.size, pass["held_bytes"].number() / bytes.size});
      }
      points.push_back({end, points.back().y});
      plot.line(points, stage == 0 ? kNavy : kAmber);
      if (stages.size() > 1) plot.label(points[points.size() / 2], fmt::format("stage {}", stage));
    }
    return plot.markup("Memory over the step");
  });
}

}  // namespace

Markup training_sections(const Node& run) {
  const Node schedule = run["schedule"];
  if (!schedule) return {};
  const double drawn = schedule["micro_batches"].number();
  const double all = run["inputs"]["micro_batches"].number();
  return section(
             "Where utilisation went",
             "The first bar is the model's products at the device's peak rate, which is the MFU. The others "
             "make up the rest of the step.",
             time_spent(run)) +
         section("Schedule",
                 drawn < all
                     ? fmt::format("{} of the {} micro-batches are drawn. The others repeat the middle.",
                                   drawn, all)
                     : "",
                 schedule_picture(schedule)) +
         section("Memory over the step",
                 "Weights, gradients, the optimizer's state, and the activations that are saved for backward "
                 "passes. A pass's own working tensors come on top.",
                 memory_over_step(schedule));
}

}  // namespace tilesim::report
