// The page of `serve`.
#include "frontend/report/page.hpp"
#include "frontend/report/plot.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

constexpr double kPanelWidth = 440;

Markup server_headline(const Node& run) {
  const auto with_tail = [&](const char* name, const char* key) {
    return card(name, shown(run[key], as_time), "p99 " + shown(run["percentiles"][key]["p99"], as_time));
  };
  Markup cards = card("Output tokens a second", shown(run["tokens_per_s"], as_number),
                      shown(run["tokens_per_s_per_device"], as_number) + " a device");
  cards += with_tail("First token (TTFT)", "ttft_us");
  if (run["tpot_us"]) cards += with_tail("Each later token (TPOT)", "tpot_us");
  if (run["inputs"]["max_ttft"] || run["inputs"]["max_tpot"])
    cards += card("Goodput", shown(run["goodput_tokens_per_s"], as_number),
                  shown(run["slo_attainment"], as_share) + " of requests");
  cards += card("Energy a token", shown(run["energy_per_token_j"], as_energy),
                shown(run["mean_power_w"], as_count) + " W a device");
  cards += card("KV cache at its peak", shown(run["peak_cache_share"], as_share),
                shown(run["preemptions"], as_count) + " preemptions");
  Markup drawn = styled("div", "cards", cards);
  for (const Node& text : run["warnings"].items()) drawn += warning(text.text());
  return drawn + note("Basis: " + basis_of(run) + ".");
}

Markup interactivity_curve(const Node& run) {
  if (!run["tpot_us"]) return {};
  const auto point_of = [](const Node& one) {
    return Point{1e6 / one["tpot_us"].number(), one["tokens_per_s_per_device"].number()};
  };
  const std::vector<Node> curve = run["pictures"]["curve"].items();
  std::vector<Point> points;
  std::vector<double> across{point_of(run).x};
  std::vector<double> up{point_of(run).y};
  Table table({">clients", ">tokens/s a device", ">TTFT", ">TPOT"});
  for (const Node& one : curve) {
    across.push_back(points.emplace_back(point_of(one)).x);
    up.push_back(points.back().y);
    table.add({shown(one["concurrency"], as_count), shown(one["tokens_per_s_per_device"], as_number),
               shown(one["ttft_us"], as_time), shown(one["tpot_us"], as_time)});
  }
  const auto draw = [&](double width) {
    Plot plot(width, 340,
              {Scale::linear({kHeadroom * std::ranges::max(across)}), "Tokens a second for each user"},
              {Scale::linear({kHeadroom * std::ranges::max(up)}), "Tokens a second for each device"});
    plot.line(points, kBlue);
    for (const Point& point : points) plot.mark(point, Shape::disc, kBlue, "");
    plot.mark(point_of(run), Shape::diamond, kVermilion, "this run");
    plot.label(point_of(run), "this run");
    for (std::size_t index = points.size(); index-- > 0;)
      plot.label(points[index], as_count(curve[index]["concurrency"].number()));
    return plot.markup("Throughput against interactivity");
  };
  return at_both_widths(draw) + folded("The curve's figures", table.markup());
}

Markup latency_distributions(const Node& run) {
  Markup panels;
  for (const auto& [key, title] : {std::pair{"ttft_us", "Time to first token"},
                                   {"tpot_us", "Time per output token"},
                                   {"itl_us", "Gap between tokens"},
                                   {"latency_us", "Whole request"}}) {
    std::vector<double> times = run["pictures"]["distributions"][key].numbers();
    if (times.empty()) continue;
    const AxisUnit unit = time_unit(times[times.size() / 2]);
    std::vector<Point> points;
    points.reserve(times.size());
    for (double& time : times) points.push_back({time /= unit.size, as_double(points.size())});
    const bool spread = times.back() > 20 * times.front();
    Plot plot(kPanelWidth, 220,
              {spread ? Scale::log(times) : Scale::linear(times), fmt::format("{}, {}", title, unit.symbol)},
              {Scale::linear({100}), "Share within it, %"});
    plot.line(points, kNavy);
    for (const std::size_t percent : {50U, 99U}) {
      plot.mark(points[percent], Shape::disc, kVermilion, "");
      plot.label(points[percent], fmt::format("p{} {}", percent, as_time(times[percent] * unit.size)));
    }
    panels += element("div", plot.markup(title));
  }
  return styled("div", "panels", panels);
}

Markup server_over_time(const Node& run) {
  const Node samples = run["pictures"]["samples"];
  const std::vector<double> times = samples["time_us"].numbers();
  const AxisUnit unit = time_unit(run["time_us"].number());
  return at_both_widths([&](double width) {
    Markup plots;
    for (const auto& [key, title, paint] : {std::tuple{"queued", "Queued requests", kVermilion},
                                            {"running", "Running requests", kBlue},
                                            {"cache_share", "KV cache in use, %", kNavy}}) {
      const double factor = std::string_view(key) == "cache_share" ? 100 : 1;
      std::vector<Point> points;
      double most = std::max(factor, 4.0);  // fewer requests would get ticks at their halves
      for (std::size_t index = 0; const double value : samples[key].numbers()) {
        const double time = times[index++] / unit.size;
        if (!points.empty()) points.push_back({time, points.back().y});
        most = std::max(most, points.emplace_back(Point{time, value * factor}).y);
      }
      Plot plot(width, 180, {Scale::linear({run["time_us"].number() / unit.size}), "Time, " + unit.symbol},
                {Scale::linear({most}), title});
      plot.line(points, paint, 1.2);
      plots += plot.markup(title);
    }
    return plots;
  });
}

}  // namespace

std::string serving_page(const Node& run) {
  Palette palette;
  Markup body = server_headline(run);
  body += section("Throughput against interactivity",
                  "The same deployment and lengths under closed loops. Each point has its number of clients. "
                  "More clients get more from a device, and each of them waits longer.",
                  interactivity_curve(run));
  body += section("Latencies", "", latency_distributions(run));
  body += section("Queue, batch and cache over time", "Requests are counted over all the replicas.",
                  server_over_time(run));
  body += section(
      "Where a device's time went",
      "The mean over the devices that decode. The prefill parts are those of steps with a prompt in them.",
      operator_times(run, palette));
  body += section("Inputs", "What is needed to repeat this run, defaults included.", inputs_of(run));
  return page(run["explanation"]["title"].text(), run["explanation"]["verdict"].text(), body);
}

}  // namespace tilesim::report
