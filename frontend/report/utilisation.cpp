// Utilisation over time: a strip for each resource, through one pass of each part of the model.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/report/page.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

struct Span {
  std::string name;
  double start = 0;
  double end = 0;
};

// An operator's launches follow one another.
std::vector<Span> operator_spans(const Node& segment) {
  std::vector<Span> spans;
  double now = 0;
  for (const Node& launch : segment["launches"].items()) {
    if (spans.empty() || spans.back().name != launch["op"].text())
      spans.push_back({launch["op"].text(), now});
    spans.back().end = now += launch["time_us"].number();
  }
  return spans;
}

// All of a profile's operators would otherwise be cut to "aten:".
std::string without_namespace(const std::string& name) {
  const std::size_t colons = name.find("::");
  return colons == std::string::npos ? name : name.substr(colons + 2);
}

double pass_time(const Node& segment) {
  double time = 0;
  for (const Node& launch : segment["launches"].items()) time += launch["time_us"].number();
  return time;
}

Markup strips(const Node& segment, double width, Palette& palette) {
  constexpr double kStrip = 20;
  constexpr double kHeight = 30;
  constexpr double kGap = 8;
  const std::vector<Node> launches = segment["launches"].items();
  const double total = pass_time(segment);
  const double left = 70;
  const double right = width - 42;
  const auto x_of = [&](double time) { return left + (right - left) * time / total; };

  Markup drawn;
  double top = kStrip + kGap;
  for (const Node& resource : launches.front()["utilisation"].items()) {
    const std::string& name = resource.key();
    Markup steps;
    double now = 0;
    for (const Node& launch : launches) {
      const double share = launch["utilisation"][name].number();
      const double start = std::exchange(now, now + launch["time_us"].number());
      if (share <= 0) continue;
      steps += svg_rect({x_of(start), top + kHeight * (1 - std::min(1.0, share)), x_of(now), top + kHeight},
                        palette.paint(name),
                        fmt::format("{} ({}): {} of {}", launch["op"].text(), launch["kernel"].text(),
                                    as_share(share), name));
    }
    if (steps.empty()) continue;
    drawn += svg_rect({left, top, right, top + kHeight}, "#f2f4f7") + steps +
             svg_text({left - 6, top + kHeight / 2 + 4}, shortened(name, left - 6), "end") +
             svg_text({right + 4, top + 9}, "100%", "start", "tick") +
             svg_text({right + 4, top + kHeight}, "0", "start", "tick");
    top += kHeight + kGap;
  }
  bool dark = false;
  for (const Span& span : operator_spans(segment)) {
    const Box box{x_of(span.start), 0, x_of(span.end), kStrip};
    dark = !dark;
    drawn += svg_rect(box, dark ? "#d5d9de" : "#e8ebee", span.name + ": " + as_time(span.end - span.start)) +
             svg_path({{box.right, 0}, {box.right, top - kGap}}, {{"stroke", "#fff"}});
    if (box.width() >= std::min(40.0, text_width(span.name) + 4))
      drawn += svg_text({box.left + box.width() / 2, 14},
                        shortened(without_namespace(span.name), box.width() - 4), "middle");
  }
  return svg_picture(width, top + kAxisHeight, "Utilisation over time",
                     drawn + time_axis({left, top}, right, total));
}

}  // namespace

Markup utilisation(const Node& run, Palette& palette) {
  constexpr double kMinorShare = 0.1;
  const std::vector<Node> segments = run["explanation"]["timeline"].items();
  Markup major;
  Markup minor;
  for (const Node& segment : segments) {
    const double time = pass_time(segment);
    if (time <= 0) continue;
    double phase_time = 0;
    for (const Node& other : segments) {
      if (other["phase"].text() == segment["phase"].text())
        phase_time += pass_time(other) * other["repeats"].number();
    }
    const std::vector<Span> spans = operator_spans(segment);
    const double repeats = segment["repeats"].number();
    std::string heading = spans.front().name + (spans.size() > 1 ? " to " + spans.back().name : "");
    if (run["ttft_us"] || run["mfu"]) heading.insert(0, segment["phase"].text() + ": ");
    heading += fmt::format(", {}, {}", as_time(time), repeats == 1 ? "once" : as_count(repeats) + " times");
    (time * repeats < kMinorShare * phase_time ? minor : major) +=
        element("h3", heading) +
        at_both_widths([&](double width) { return strips(segment, width, palette); });
  }
  return minor.empty() ? major : major + folded("The shorter parts", minor);
}

}  // namespace tilesim::report
