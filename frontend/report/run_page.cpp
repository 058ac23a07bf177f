// The page of `run` and `kernel`.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/page.hpp"
#include "frontend/report/report.hpp"
#include "frontend/report/run_parts.hpp"
#include "frontend/report/training_pictures.hpp"

namespace tilesim::report {
namespace {

Markup headline(const Node& run) {
  constexpr double kJoulesAMegawattHour = 3.6e9;
  const double seconds = run["time_us"].number() * 1e-6;
  const Node device = run["explanation"]["device"];
  Markup cards = card("Time", shown(run["time_us"], as_time), "bound by " + run["bound"].text());
  if (run["mfu"]) cards += card("MFU", shown(run["mfu"], as_share), "of " + device["dtype"].text() + " peak");
  if (run["train_days"])
    cards += card("Days of training", shown(run["train_days"], as_number),
                  as_number(run["train_energy_j"].number() / kJoulesAMegawattHour) + " MWh");
  if (run["ttft_us"])
    cards += card("First token", shown(run["ttft_us"], as_time),
                  run["tpot_us"] ? "then " + shown(run["tpot_us"], as_time) + " each" : Markup());
  if (run["tokens_per_s"] && run["inputs"]["layer"].number() == 0)
    cards += card("Tokens a second", shown(run["tokens_per_s"], as_number),
                  run["stages"].size() > 1 && !run["mfu"]
                      ? shown(run["steady_tokens_per_s"], as_number) + " when kept full"
                      : Markup());
  if (const double rate = run["flops"].number() / seconds; rate > 0) {
    cards += card(
        "Matrix rate", as_flop_rate(rate),
        fmt::format("{} of {} peak", as_share(rate / device["peak_flops"].number()), device["dtype"].text()));
  } else if (const double sent = run["traffic_bytes"]["link"].number(); sent > 0) {
    cards +=
        card("Sent", shown(run["traffic_bytes"]["link"], as_bytes), "at " + as_bandwidth(sent / seconds));
  }
  cards +=
      card("Energy", shown(run["energy_j"], as_energy), "at " + shown(run["clock_mhz"], as_count) + " MHz");
  cards += card("Memory", as_bytes(memory_needed(run)), run["fits"].number() > 0 ? "fits" : "does not fit");
  Markup drawn = styled("div", "cards", cards);
  for (const Node& text : run["warnings"].items()) drawn += warning(text.text());
  return drawn + note("Basis: " + basis_of(run) + "." +
                      (run["devices"].number() > 1
                           ? " Work, traffic, energy and memory are those of the busiest device."
                           : ""));
}

Markup pipeline_stages(const Node& run, Palette& palette) {
  if (run["stages"].size() < 2) return {};
  const double total = run["time_us"].number();
  std::vector<Bar> bars;
  for (const Node& stage : run["stages"].items()) {
    const double busy = stage["busy_us"].number();
    const double first = stage["first_layer"].number();
    bars.push_back(
        {fmt::format("stage {}, layers {}–{}", stage.key(), first, first + stage["layers"].number() - 1),
         {{"busy", busy, kBlue}, {"waiting for other stages", total - busy, palette.paint("pipeline")}},
         shown(stage["busy_us"], as_time) + " · " + as_share(busy / total)});
  }
  return bar_chart(bars, "Time", time_unit(total));
}

Markup level_traffic(const Node& run) {
  const Node device = run["explanation"]["device"];
  const double seconds = run["time_us"].number() * 1e-6;
  std::vector<Bar> bars;
  double most = 0;
  Table table({"level", ">capacity", ">read", ">written", ">FLOP/B", ">mean rate", ">peak rate", ">of peak",
               ">energy"});
  const auto add = [&](const std::string& name, const Node& capacity, const Node& peak) {
    const Node traffic = run["traffic_bytes"][name];
    const Node read = run["read_bytes"][name];
    const Node written = run["write_bytes"][name];
    const double bytes = traffic.number();
    most = std::max(most, bytes);
    bars.push_back({name,
                    {{"read", read.number(), kBlue}, {"written", written.number(), kAmber}},
                    shown(traffic, as_bytes)});
    table.add({name, shown(capacity, as_bytes), shown(read, as_bytes), shown(written, as_bytes),
               bytes > 0 && run["flops"].number() > 0 ? as_number(run["flops"].number() / bytes) : "–",
               as_bandwidth(bytes / seconds), shown(peak, as_bandwidth),
               peak.number() > 0 ? as_share(bytes / seconds / peak.number()) : "–",
               shown(run["level_energy_j"][name], as_energy)});
  };
  for (const Node& level : device["levels"].items())
    add(level["name"].text(), level["capacity_bytes"], level["bytes_per_s"]);
  if (run["traffic_bytes"]["link"].number() > 0) add("link", Node(), device["link_bytes_per_s"]);
  return bar_chart(bars, "Traffic", byte_unit(most)) + table.markup();
}

Markup level_use(const Node& level, const Node& use) {
  const Node capacity = level["capacity_bytes"];
  const std::string name = level["name"].text();
  double needed = 0;
  for (const Node& part : use.items()) needed += part.number();
  if (needed == 0) return {};
  Bar bar{"needed", {}, as_bytes(needed) + " of " + shown(capacity, as_bytes)};
  Markup words;
  for (const auto& [key, part, paint] : {std::tuple{"weights", "weights", kNavy},
                                         {"kv_cache", "KV cache", kAmber},
                                         {"gradients", "gradients", kBlue},
                                         {"optimizer", "optimizer's state", kAmber},
                                         {"activations", "activations", kSky},
                                         {"prefetch", "prefetch buffer", kVermilion},
                                         {"reserve", "runtime's reserve", kGrey}}) {
    if (use[key].number() == 0) continue;
    bar.parts.push_back({part, use[key].number(), paint});
    words += (words.empty() ? "In " + name + ": " : ", ") + part + " " + shown(use[key], as_bytes);
  }
  words += ". ";
  if (needed > capacity.number())
    words += element("b", fmt::format("It does not fit, by {}. ", as_bytes(needed - capacity.number())));
  return bar_chart({bar}, name == "hbm" ? "Main memory" : name,
                   byte_unit(std::max(needed, capacity.number())), capacity.number()) +
         element("p", words);
}

Markup memory_use(const Node& run) {
  if (memory_needed(run) == 0) return {};
  Markup levels;
  for (const Node& level : run["explanation"]["device"]["levels"].items())
    levels += level_use(level, run["held_bytes"][level["name"].text()]);
  Markup words;
  if (run["max_batch"].number() > 0)
    words += "The largest batch that fits is " + shown(run["max_batch"], as_count) + ". ";
  if (run["max_context"].number() > 0)
    words += "The longest context that fits is " + shown(run["max_context"], as_count) + ".";
  return words.empty() ? levels : levels + element("p", words);
}

std::string run_page(const Node& run) {
  Palette palette;
  Markup body = headline(run) + training_sections(run);
  body += section(
      "Time by operator",
      "Split by what it waited for: a kernel's busiest resource has its busy time, and the rest is latency "
      "or launch. The parts add up to the whole.",
      operator_times(run, palette));
  body += section("Pipeline stages", "", pipeline_stages(run, palette));
  body +=
      section("Roofline",
              "Ceilings are the datasheet's. An operator's intensity counts the main memory traffic that was "
              "simulated, so cache hits move it to the right.",
              roofline(run, palette));
  body += section("Bytes through each level", "What was asked of each level from the cores' side.",
                  level_traffic(run));
  body += section("Utilisation over time",
                  "Each launch's mean use of each resource, in percent of the datasheet's rate.",
                  utilisation(run, palette));
  body += section("Memory against capacity", "The black line is the device's capacity.", memory_use(run));
  body += kernel_sections(run, palette);
  body += section("Inputs", "What is needed to repeat this run, defaults included.", inputs_of(run));
  return page(run["explanation"]["title"].text(), run["explanation"]["verdict"].text(), body);
}

}  // namespace
}  // namespace tilesim::report

std::string tilesim::run_report(const nlohmann::ordered_json& answer) {
  const report::Node run(answer);
  return run["pictures"] ? report::serving_page(run) : report::run_page(run);
}
