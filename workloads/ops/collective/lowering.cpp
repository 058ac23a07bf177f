#include "workloads/ops/collective/lowering.hpp"

#include <algorithm>
#include <numeric>

#include "support/memo.hpp"

namespace tilesim {
namespace {

SystemLayout layout_of(const Collective& collective, const Device& device) {
  return {device.system, device_bandwidth(device.system, device.hardware), collective.world};
}

// As many groups as it takes for the way that they lie in the system to repeat.
std::vector<Group> groups_of(const Collective& collective, const SystemLayout& layout) {
  const Count block = collective.devices * collective.stride;
  const Count world =
      layout.period() > 0 ? std::min(collective.world, std::lcm(block, layout.period())) : collective.world;
  std::vector<Group> groups;
  for (Count first = 0; first < world; ++first) {
    if (first % block >= collective.stride || (collective.rail >= 0 && first % block != collective.rail))
      continue;
    Group& group = groups.emplace_back();
    for (Count device = first; device < first + block; device += collective.stride) {
      if (group.empty() || layout.node_of(device) != layout.node_of(group.back().back()))
        group.emplace_back();
      group.back().push_back(device);
    }
  }
  return groups;
}

double most_sent(std::span<const Transfer> transfers, Count world) {
  std::vector<double> sent(static_cast<std::size_t>(world));
  for (const auto& [from, to, bytes, copies] : transfers) {
    if (from != kSwitch) sent[static_cast<std::size_t>(from)] += bytes.value * as_double(copies);
  }
  return std::ranges::max(sent);
}

std::vector<LinkUse> uses_of(const RoutedTransfers& routed) {
  const std::vector<sim::Link>& links = routed.flows.links();
  std::vector<LinkUse> uses;
  uses.reserve(links.size());
  for (std::size_t link = 0; link < links.size(); ++link)
    uses.push_back({routed.link_names[link], links[link].kind, {}});
  for (const sim::Flows::Flow& flow : routed.flows.flows()) {
    for (const sim::LinkId link : routed.flows.route(flow))
      uses[link].busy += flow.bytes * as_double(flow.copies) / links[link].capacity;
  }
  std::erase_if(uses, [](const LinkUse& use) { return use.link < 0; });
  return uses;
}

LoweredCollective lower_afresh(const Collective& collective, Pattern pattern, const Device& device) {
  const SystemLayout layout = layout_of(collective, device);
  Schedule schedule;
  for (const Group& group : groups_of(collective, layout))
    add_group(schedule, pattern, collective.kind, group, layout);
  const RoutedTransfers routed = layout.route(schedule.transfers);

  const System& system = device.system;
  const Count in_nodes = schedule.steps[Medium::node];
  const Count on_network = schedule.steps[Medium::network];
  // Data passes along every edge of a ring or tree in turn, but transfers side by side wait for the slowest.
  const Seconds between_nodes = !system.platform  ? system.network.latency
                                : on_network == 1 ? routed.longest_latency
                                                  : routed.mean_latency;
  return {sim::fold(routed.flows),
          most_sent(schedule.transfers, collective.world),
          in_nodes + on_network,
          system.node.latency * as_double(in_nodes) + between_nodes * as_double(on_network),
          on_network,
          std::make_shared<const std::vector<LinkUse>>(uses_of(routed))};
}

// All that a lowering depends on.
std::string key_of(const Collective& collective, Pattern pattern, const Device& device) {
  const Node& node = device.system.node;
  const FatTree& network = device.system.network;
  std::string axes;
  for (const Count length : node.axes) axes += fmt::format("{} ", length);
  return fmt::format("{} {} {} {} {} {} {} {} {} {} [{}] {} {} {} {} {} {} {} {}", index_of(pattern),
                     index_of(collective.kind), collective.devices, collective.stride, collective.world,
                     collective.rail, device_bandwidth(device.system, device.hardware).value,
                     index_of(node.fabric), node.devices, node.latency.value, axes, node.wrap,
                     node.wrap_together, network.bandwidth.value, network.devices_per_nic,
                     network.latency.value, network.leaf_nodes, network.oversubscription,
                     device.system.platform ? device.system.platform->text : "");
}

}  // namespace

Spread spread_of(const Collective& collective, const Device& device) {
  static Memo<Spread> spreads;
  const System& system = device.system;
  const std::string key =
      fmt::format("{} {} {} {} {}", collective.devices, collective.stride, collective.world, collective.rail,
                  system.platform ? 0 : system.node.devices);
  return *spreads.get(key, [&] {
    Spread spread{1, collective.devices};
    for (const Group& group : groups_of(collective, layout_of(collective, device))) {
      spread.nodes = std::max(spread.nodes, std::ssize(group));
      for (const std::vector<Count>& node : group)
        spread.in_node = std::min(spread.in_node, std::ssize(node));
    }
    return spread;
  });
}

std::shared_ptr<const LoweredCollective> lower_collective(const Collective& collective, Pattern pattern,
                                                          const Device& device) {
  static Memo<LoweredCollective> lowered;
  return lowered.get(key_of(collective, pattern, device),
                     [&] { return lower_afresh(collective, pattern, device); });
}

}  // namespace tilesim
