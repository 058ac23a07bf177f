// The page of `validate TRACE`.
#include "frontend/report/node.hpp"
#include "frontend/report/page.hpp"
#include "frontend/report/palette.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/report.hpp"
#include "frontend/words/words.hpp"

namespace tilesim::report {
namespace {

constexpr std::pair<std::string_view, const char*> kWorkPaints[] = {{"products", kVermilion},
                                                                    {"attention", kAmber},
                                                                    {"row kernels", kNavy},
                                                                    {"collectives", kSky},
                                                                    {"not simulated", kGrey}};

// A column is as tall as the share of it in which the device was busy.
Markup trace_lane(const Node& lane, double top, double width) {
  constexpr double kHeight = 36;
  Markup drawn = svg_text({0, top + 14}, lane["name"].text(), "start") +
                 svg_text({width, top + 14}, as_time(lane["span_us"].number()) + " across", "end");
  const std::vector<Node> columns = lane["columns"].items();
  const double each = width / as_double(columns.size());
  const auto look = [&](std::size_t at) {
    return std::pair(columns[at]["kind"].text(), std::ceil(kHeight * columns[at]["busy"].number() - 0.01));
  };
  for (std::size_t first = 0, end = 1; first < columns.size(); first = end++) {
    while (end < columns.size() && look(end) == look(first)) ++end;
    const auto [kind, height] = look(first);
    const double bottom = top + 20 + kHeight;
    for (const auto& [name, paint] : kWorkPaints) {
      if (name == kind)
        drawn += svg_rect({each * as_double(first), bottom - height, each * as_double(end), bottom}, paint);
    }
  }
  return drawn;
}

Markup trace_timelines(const Node& lanes) {
  constexpr double kPitch = 66;
  Markup legend;
  for (const auto& [name, paint] : kWorkPaints) legend += legend_entry(paint, name);
  return styled("div", "legend", legend) + at_both_widths([&](double width) {
           Markup drawn;
           double top = 0;
           for (const Node& lane : lanes.items())
             drawn += trace_lane(lane, std::exchange(top, top + kPitch), width);
           return svg_picture(width, top, "The measured and simulated timelines", drawn);
         });
}

Markup traced_ops_table(const Node& ops) {
  constexpr std::size_t kMostRows = 200;
  Table table({"operator", ">count", ">measured", ">simulated", ">error", ">host wait", "bound"});
  for (std::size_t rows = 0; const Node& op : ops.items()) {
    if (++rows > kMostRows) break;
    table.add({op["name"].text(), shown(op["count"], as_count), shown(op["measured_us"], as_time),
               shown(op["predicted_us"], as_time),
               op["error_pct"] ? fmt::format("{:+.0f}%", op["error_pct"].number()) : "–",
               shown(op["host_wait_us"], as_time), op["bound"].text()});
  }
  return table.markup();
}

std::string recording_page(const Node& whole) {
  const Node trace = whole["trace"];
  const auto time = [&](const char* key) { return microseconds(trace[key].number()); };
  Markup body =
      styled("div", "cards",
             card("Kernels' time", shown(trace["measured_us"], as_time),
                  shown(trace["kernels"], as_count) + " kernels") +
                 card("Understood", shown(trace["matched_us"], as_time),
                      shown(trace["matched_kernels"], as_count) + " kernels") +
                 card("Those, simulated", shown(trace["predicted_us"], as_time), "on " + whole["hw"].text()) +
                 card("Waiting for the host", shown(trace["host_wait_us"], as_time),
                      "in " + shown(trace["span_us"], as_time)));
  for (const Node& text : whole["warnings"].items()) body += warning(text.text());
  body += section("Timelines",
                  "The last two put the same operators end to end, on one scale. One that is not simulated "
                  "keeps its measured time.",
                  trace_timelines(whole["timelines"]));
  body += section("Furthest above their simulated time",
                  "These have the most to gain, unless the simulation misses something of theirs.",
                  traced_ops_table(whole["furthest"]));
  body += section("Launched late by the host", "The GPU was idle before each of these.",
                  traced_ops_table(whole["host_waits"]));
  body += section("Operators", "The longest first, up to 200.", traced_ops_table(whole["ops"]));
  return page("Trace " + whole["name"].text(),
              trace_verdict(time("measured_us"), time("matched_us"), time("predicted_us")), body);
}

}  // namespace
}  // namespace tilesim::report

std::string tilesim::recording_report(const nlohmann::ordered_json& recording) {
  return report::recording_page(report::Node(recording));
}
