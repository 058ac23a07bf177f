// Each kernel: how it was cut up, what it waited for, and the tilings that lost.
#include <fmt/core.h>

#include <algorithm>

#include "frontend/report/page.hpp"
#include "frontend/report/run_parts.hpp"

namespace tilesim::report {
namespace {

struct NamedKernel {
  std::string name;
  Node kernel;
};

// As in --explain: an operator's only kernel goes by the operator's name, and a name that recurs is numbered.
std::vector<NamedKernel> named_kernels(const Node& run) {
  std::vector<NamedKernel> named;
  for (const Node& op : run["ops"].items()) {
    const std::vector<Node> kernels = op["kernels"].items();
    for (auto kernel = kernels.begin(); kernel != kernels.end(); ++kernel) {
      const std::string own = (*kernel)["name"].text();
      const auto namesake = [&](const Node& other) { return other["name"].text() == own; };
      std::string name = op["name"].text();
      if (kernels.size() > 1 && own != name) name += '/' + own;
      if (std::ranges::count_if(kernels, namesake) > 1)
        name += fmt::format(" {}", std::count_if(kernels.begin(), kernel + 1, namesake));
      named.push_back({name, *kernel});
    }
  }
  return named;
}

std::string as_waves(double waves) { return fmt::format("{:.2f}", waves); }

Markup tile_of(const Node& mapping) {
  if (!mapping["tile_m"]) return "–";
  std::string tile = mapping["tile_m"].text() + "×" + mapping["tile_n"].text();
  if (mapping["tile_k"]) tile += "×" + mapping["tile_k"].text();
  for (const char* key : {"split", "cluster"}) {
    if (mapping[key].number() > 1) tile += fmt::format(", {}\u00a0{}", key, mapping[key].text());
  }
  return mapping["stream_k"] ? tile + ", stream-K" : tile;
}

Markup shape_table(const std::vector<NamedKernel>& kernels) {
  std::vector<std::string> headings{"kernel",         ">one launch",   "tile",           ">stages",
                                    ">blocks",        ">waves",        ">blocks a core", "limited by",
                                    ">regs a thread", ">SMEM a block", ">padding"};
  for (const Node& cache : kernels.front().kernel["hit_rate"].items())
    headings.push_back('>' + cache.key() + " hits");
  Table table(headings);
  for (const auto& [name, kernel] : kernels) {
    const Node mapping = kernel["mapping"];
    std::vector<Markup> cells{styled("span", "whole", name),
                              shown(kernel["time_us"], as_time),
                              tile_of(mapping),
                              shown(mapping["stages"], as_count),
                              shown(kernel["blocks"], as_count),
                              shown(kernel["waves"], as_waves),
                              shown(kernel["occupancy"], as_count),
                              kernel["occupancy_limit"].text(),
                              shown(kernel["thread_registers"], as_count),
                              shown(kernel["smem_bytes"], as_bytes),
                              mapping["tile_m"] ? shown(kernel["padding_waste"], as_share) : "–"};
    for (const Node& rate : kernel["hit_rate"].items()) cells.push_back(shown(rate, as_share));
    table.add(cells);
  }
  return table.markup();
}

Markup alternatives_of(const NamedKernel& named, bool open) {
  const std::vector<Node> options = named.kernel["alternatives"].items();
  const auto is_chosen = [](const Node& option) { return option["chosen"].number() > 0; };
  const auto chosen = std::ranges::find_if(options, is_chosen);
  if (options.size() < 2 || chosen == options.end()) return {};
  const auto against = [&](const Node& option) {
    return as_signed_percent(100 * (option["time_us"].number() / (*chosen)["time_us"].number() - 1));
  };
  Table table(
      {"tile", ">stages", ">time", ">against the choice", ">waves", ">blocks a core", ">bytes requested"});
  for (const Node& option : options) {
    table.add({tile_of(option["mapping"]), shown(option["mapping"]["stages"], as_count),
               shown(option["time_us"], as_time), is_chosen(option) ? "chosen" : against(option),
               shown(option["waves"], as_waves), shown(option["occupancy"], as_count),
               shown(option["requested_bytes"], as_bytes)},
              is_chosen(option) ? "strong" : "");
  }
  if (open) return element("h3", named.name) + table.markup();
  const Node& rival = options[chosen == options.begin() ? 1 : 0];
  return folded(element("b", named.name) + ": " + tile_of((*chosen)["mapping"]) +
                    "; against it, the best other is " + against(rival),
                table.markup());
}

}  // namespace

Markup kernel_sections(const Node& run, Palette& palette) {
  const std::vector<NamedKernel> kernels = named_kernels(run);
  if (kernels.empty()) return {};
  std::vector<Bar> bars;
  double longest = 0;
  for (const auto& [name, kernel] : kernels) {
    bars.push_back({name, wait_parts(kernel, palette),
                    shown(kernel["added_us"], as_time) + " · " + kernel["bound"].text()});
    longest = std::max(longest, kernel["added_us"].number());
  }
  Markup shapes = shape_table(kernels);
  if (std::ranges::any_of(run["ops"].items(), [](const Node& op) { return op["kernels"].size() > 1; }))
    shapes += folded("What each kernel waited for",
                     bar_chart(bars, "Time of all its launches", time_unit(longest)));

  // The longest kernel's are in view, and the others' a click away.
  Markup first;
  Markup others;
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t index = 0; index < kernels.size(); ++index)
    order.emplace_back(-kernels[index].kernel["added_us"].number(), index);
  std::ranges::sort(order);
  for (const auto& entry : order) {
    const bool open = first.empty();
    (open ? first : others) += alternatives_of(kernels[entry.second], open);
  }
  return section("Kernels",
                 "Occupancy is the blocks that a core holds at once. Padding is the share of issued products "
                 "that is "
                 "padded or masked.",
                 shapes) +
         section("The tilings that lost",
                 "Timed at the full clock, the longest kernel first. A faster tiling can lose by the bytes "
                 "that it "
                 "requests from beyond the core, which cost power.",
                 first + others);
}

}  // namespace tilesim::report
