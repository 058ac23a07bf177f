#include "frontend/report/run_parts.hpp"

#include "frontend/report/page.hpp"

namespace tilesim::report {

std::vector<Bar::Part> wait_parts(const Node& timed, Palette& palette) {
  // Work comes first and waiting last, in every bar.
  std::vector<Bar::Part> parts;
  const auto rank = [](const std::string& name) {
    if (name == "matrix" || name == "vector" || name == "sfu") return 0;
    return name == "latency" || name == "launch" || name == "pipeline" || name == "requests" ? 2 : 1;
  };
  const std::vector<Node> waits = timed["waits_us"].items();
  for (const int turn : {0, 1, 2}) {
    for (const Node& wait : waits) {
      if (rank(wait.key()) == turn) parts.push_back({wait.key(), wait.number(), palette.paint(wait.key())});
    }
  }
  return parts;
}

Markup operator_times(const Node& run, Palette& palette) {
  const double total = run["time_us"].number();
  Markup waits;
  const std::vector<Bar::Part> parts = wait_parts(run, palette);
  for (const Bar::Part& part : parts) {
    if (part.value < 0.005 * total) continue;
    waits += (waits.empty() ? "In all: " : ", ") + part.name + " " +
             shown(run["waits_us"][part.name], as_time) + fmt::format(" ({})", as_share(part.value / total));
  }
  std::vector<Bar> bars;
  double longest = 0;
  Table table({"operator", ">count", ">time", ">matrix work", ">compulsory bytes", ">FLOP/B", ">ideal FLOP/B",
               ">energy", "algorithm"});
  for (const Node& op : run["ops"].items()) {
    const double time = op["time_us"].number();
    longest = std::max(longest, time);
    bars.push_back({op["name"].text(), wait_parts(op, palette),
                    element("b", shown(op["time_us"], as_time)) +
                        fmt::format(" · {} · {}", as_share(time / total), op["bound"].text())});
    table.add({op["name"].text(), shown(op["count"], as_count), shown(op["time_us"], as_time),
               shown(op["flops"], as_flops), shown(op["compulsory_bytes"], as_bytes),
               shown(op["intensity"], as_number), shown(op["compulsory_intensity"], as_number),
               shown(op["energy_j"], as_energy), op["mapping"]["algorithm"].text()});
  }
  return bar_chart(bars, "Time", time_unit(longest)) + element("p", waits + ".") +
         folded("Each operator's figures", table.markup());
}

Markup basis_of(const Node& run) {
  const Node basis = run["basis"];
  const char* judged = !run["percentiles"]                        ? "kernels"
                       : run["inputs"]["metric"].text() == "ttft" ? "the TTFT"
                                                                  : "the TPOT";
  Markup text = fmt::format("{}; expect {} to be off by about ", basis["account"].text(), judged) +
                shown(basis["expected_error_pct"], as_percent);
  std::vector<std::string> untried;
  for (const Node& item : basis["unmeasured"].items()) untried.push_back(item.text());
  if (!untried.empty()) text += ". No measurement backs " + join(untried, "; ");
  return text;
}

Markup inputs_of(const Node& run) {
  Markup entries;
  for (const Node& input : run["inputs"].items()) {
    const std::string value = input.text();
    if (!value.empty()) entries += element("span", input.key() + " " + element("b", value));
  }
  return styled("div", "inputs", entries);
}

double memory_needed(const Node& run) {
  double bytes = 0;
  for (const Node& part : run["memory_bytes"].items()) bytes += part.number();
  return bytes;
}

}  // namespace tilesim::report
