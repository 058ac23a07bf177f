// --explain: what each kernel waited for, and what shaped it.
#include <cmath>
#include <map>

#include "frontend/text/answer_text.hpp"
#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

// An operator's only kernel goes by the operator's name. Others are numbered where a name recurs.
template <class Action>
void for_each_kernel(const OpResult& op, const Action& action) {
  std::map<std::string_view, int> named;
  std::map<std::string_view, int> seen;
  for (const KernelResult& kernel : op.kernels) ++named[kernel.name];
  for (const KernelResult& kernel : op.kernels) {
    const bool alone = op.kernels.size() == 1 || kernel.name == op.name;
    std::string label = alone ? op.name : fmt::format("{}/{}", op.name, kernel.name);
    if (named[kernel.name] > 1) label += fmt::format(" {}", ++seen[kernel.name]);
    action(label, kernel);
  }
}

template <class Action>
void for_each_kernel(const Result& result, const Action& action) {
  for (const OpResult& op : result.ops) for_each_kernel(op, action);
}

std::string waits_text(const Result& result, const Hardware& hardware) {
  auto causes = result.total.ranked_waits(hardware);
  std::erase_if(causes, [](const auto& cause) { return !cause.second; });
  std::vector<std::string> headings{"kernel", ">count", ">time"};
  for (const auto& cause : causes) headings.push_back(fmt::format(">{}", cause.first));
  TextTable table(headings);
  // One unit throughout, and one table however wide, so that a reader can add up the rows and columns.
  const int decimals = std::clamp(5 - static_cast<int>(std::log10(in_microseconds(result.total.time))), 0, 3);
  const auto text = [&](Seconds time) {
    return time ? fmt::format("{:.{}f}", in_microseconds(time), decimals) : "-";
  };
  const auto add = [&](const std::string& label, double count, const Metrics& metrics) {
    std::vector<std::string> cells{label, count > 0 ? fmt::format("{:.0f}", std::max(1.0, count)) : "",
                                   text(metrics.time)};
    const auto own = metrics.ranked_waits(hardware);
    for (const auto& cause : causes)
      cells.push_back(
          text(std::ranges::find(own, cause.first, [](const auto& wait) { return wait.first; })->second));
    table.add(cells);
  };
  for (const OpResult& op : result.ops) {
    if (op.kernels.empty()) add(op.name, op.count, op.metrics);
    for_each_kernel(op, [&](const std::string& label, const KernelResult& kernel) {
      add(label, kernel.count, kernel.metrics);
    });
  }
  table.add_rule();
  add("total", 0, result.total);
  return "What each kernel waited for, in us. Its busiest resource has its busy time, and the rest is "
         "latency.\n\n" +
         table.unfitted_text();
}

std::string kernels_text(const Result& result, const Hardware& hardware) {
  std::vector<std::string> headings{"kernel",  "mapping",    ">blocks",    ">waves",
                                    ">a core", "limited by", ">registers", ">SMEM"};
  std::vector<std::size_t> caches;
  for (std::size_t level = 0; level < hardware.levels.size(); ++level) {
    if (hardware.levels[level].kind != LevelKind::cache) continue;
    caches.push_back(level);
    headings.push_back(fmt::format(">{} hits", hardware.levels[level].name));
  }
  TextTable table(headings);
  for_each_kernel(result, [&](const std::string& label, const KernelResult& kernel) {
    std::vector<std::string> cells{label,
                                   describe(kernel.mapping),
                                   fmt::format("{:.0f}", kernel.blocks),
                                   fmt::format("{:.2f}", kernel.waves),
                                   std::to_string(kernel.occupancy.blocks),
                                   std::string(name_of(kernel.occupancy.limit)),
                                   std::to_string(kernel.footprint.thread_registers),
                                   kernel.footprint.smem ? rounded_text(kernel.footprint.smem) : "-"};
    for (const std::size_t level : caches)
      cells.push_back(fmt::format("{:.0f}%", 100 * kernel.metrics.hit_rate(level, hardware)));
    table.add(cells);
  });
  return "\nHow each was cut up: its tile, and the occupancy that a thread's registers and a block's SMEM "
         "allow.\n\n" +
         table.text();
}

std::string alternatives_text(const Result& result, const Hardware& hardware) {
  TextTable table({"kernel", "mapping", ">time", ">against it", ">waves", ">a core",
                   fmt::format(">{} traffic", hardware.shared_levels().front().name)});
  bool any = false;
  for_each_kernel(result, [&](std::string label, const KernelResult& kernel) {
    const auto chosen = std::ranges::find(kernel.alternatives, kernel.mapping, &Alternative::mapping);
    if (kernel.alternatives.size() < 2 || chosen == kernel.alternatives.end()) return;
    any = true;
    for (const Alternative& other : kernel.alternatives) {
      table.add(
          {std::exchange(label, ""), describe(other.mapping), rounded_text(other.time),
           &other == &*chosen ? "chosen" : fmt::format("{:+.1f}%", 100 * (other.time / chosen->time - 1)),
           fmt::format("{:.2f}", other.waves), std::to_string(other.occupancy.blocks),
           rounded_text(other.requested)});
    }
  });
  if (!any) return "";
  return "\nThe tilings that lost, at the full clock. A faster one can lose by its traffic, which costs "
         "power.\n\n" +
         table.text();
}

std::string levels_text(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Metrics& total = answer.outcome.result.total;
  TextTable table({"level", ">read", ">written", ">FLOP/B", ">of its bandwidth"});
  for (std::size_t index = 0; index < hardware.levels.size(); ++index) {
    const MemoryLevel& level = hardware.levels[index];
    const Bytes traffic = total.traffic(index);
    const Bandwidth peak = level.bandwidth(hardware.clock) * copies_of(level, hardware);
    table.add({level.name, rounded_text(total.reads[index]), rounded_text(total.writes[index]),
               traffic && total.flops ? rounded_text((total.flops / traffic).value) : "-",
               fmt::format("{:.0f}%", 100 * (traffic / peak / total.time))});
  }
  return "\nWhat flowed through each level.\n\n" + table.text();
}

// Kernels that matter, that memory does not bound, and whose tiles hang far over the edge of their problem.
std::string cliffs_text(const Result& result, const Hardware& hardware) {
  constexpr double kMuchPadding = 0.2;
  constexpr double kMuchTime = 0.05;
  std::string out;
  for_each_kernel(result, [&](const std::string& label, const KernelResult& kernel) {
    const Metrics& metrics = kernel.metrics;
    if (!is_gemm(kernel.family) || metrics.waste() < kMuchPadding ||
        metrics.time < result.total.time * kMuchTime || metrics.level_waits[hardware.main_level()] ||
        metrics.waits[Wait::launch] > metrics.time / 2)
      return;
    out += wrapped(fmt::format("{} is past a cliff: {:.0f}% of its products are padding for its tiles of {}.",
                               label, 100 * metrics.waste(), describe(kernel.mapping)));
  });
  return out;
}

}  // namespace

std::string explanation_text(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Result& result = answer.outcome.result;
  std::string out = '\n' + wrapped(verdict_of(answer)) + '\n';
  out += waits_text(result, hardware);
  if (is_collective(answer.run.op)) return out;
  out += kernels_text(result, hardware) + cliffs_text(result, hardware);
  out += alternatives_text(result, hardware);
  return out + levels_text(answer);
}

}  // namespace tilesim
