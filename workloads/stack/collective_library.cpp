#include "workloads/stack/collective_library.hpp"

#include <algorithm>

namespace tilesim {
namespace {

template <class Enum>
Field list_field(std::string key, EnumArray<Enum, bool>& listed, std::string_view meaning) {
  const auto parse = [&listed](std::string_view text) {
    listed.fill(false);
    for (const std::string& name : split(text, ',')) listed[parse_name<Enum>(name)] = true;
    if (std::ranges::count(listed, true) == 0) throw InputError("needs at least one entry");
  };
  const auto print = [&listed] {
    std::vector<std::string> found;
    for (const Enum value : all_values<Enum>()) {
      if (listed[value]) found.emplace_back(name_of(value));
    }
    return join(found, ", ");
  };
  return {std::move(key), meaning, parse, print};
}

void add_tuning(Fields& fields, CollectiveLibrary& library) {
  constexpr Bounds kExpected{0, 1e-3};
  for (const Protocol protocol : all_values<Protocol>()) {
    const std::string table = fmt::format("collectives.tuning.{}.", name_of(protocol));
    RingTuning& ring = library.tuning[protocol];
    fields.add(table + "base", ring.base, kExpected, "the latency that the library expects of a ring");
    fields.add(table + "hop", ring.hop, kExpected, "and of each step");
    fields.add(table + "speed", ring.speed, {0, 4},
               "and its bus bandwidth, over link.bandwidth; 0 for unused");
    fields.add(table + "pcie_hop", ring.pcie_hop, kExpected, "the same on PCIe");
    fields.add(table + "pcie_speed", ring.pcie_speed, {0, 4}, "the same on PCIe");
    fields.add(table + "network_hop", ring.network_hop, kExpected, "of a ring's step between nodes");
    fields.add(table + "tree_hop", ring.tree_hop, kExpected, "of a tree's step in a node");
    fields.add(table + "tree_network_hop", ring.tree_network_hop, kExpected, "and between nodes");
  }
  fields.add("collectives.tuning.in_switch.base", library.in_switch_base, kExpected,
             "the latency that it expects of a reduction in the switch");
  fields.add("collectives.tuning.in_switch.speed", library.in_switch_speed, {0.01, 4},
             "and the bus bandwidth, over link.bandwidth");
}

}  // namespace

void add_fields(Fields& fields, CollectiveLibrary& library) {
  constexpr Bounds kDevices{2, 1 << 16};
  fields.add(list_field("collectives.algorithms", library.algorithms,
                        "on offer for an all-reduce; a ring serves where none of them can"));
  fields.add(list_field("collectives.protocols", library.protocols,
                        "on offer for rings and trees; simple serves where none of them can"));
  fields.add("collectives.tree_share", library.tree_share, {0.1, 1}, "of a ring's rate on a link, in a tree");
  fields.add("collectives.cores", library.cores, {0, 1 << 16},
             "that a collective takes from the kernels beside it");
  fields.add("collectives.in_switch_devices", library.in_switch_devices, kDevices,
             "fewest in a node that reduce in its switch");
  fields.add("collectives.own_all_reduce", library.own_all_reduce,
             "has one-shot and two-shot kernels of its own for small messages");
  fields.add("collectives.own_devices", library.own_devices, kDevices, "most that those kernels serve");
  fields.add("collectives.own_limit", library.own_limit, {},
             "the size from which they leave it to the library");
  fields.add("collectives.one_shot_limit", library.one_shot_limit, {},
             "size times devices from which two-shot serves, on more than a pair");
  fields.add("collectives.own_latency", library.own_latency, {0.2e-6, 50e-6},
             "of those kernels, besides their barriers and reads");
  fields.add("collectives.own_second_pass", library.own_second_pass, {0, 50e-6},
             "for two-shot to publish its sums and meet its peers again");
  fields.add("collectives.own_share", library.own_share, {0.2, 1},
             "of the sustained bandwidth that they reach");
  fields.add("collectives.own_window", library.own_window, {32e3, 8e6},
             "bytes that they keep in flight from each peer");
  fields.add("collectives.pat", library.pat,
             "gathers and scatters in logarithmic steps, with one device in each node");
  fields.add("collectives.send_ll_limit", library.send_ll_limit, {},
             "up to this much for each peer, an all-to-all in a node sends flags");
  fields.add("collectives.own_exchange", library.own_exchange,
             "has kernels that dispatch and combine tokens; if not, an all-to-all does");
  fields.add("collectives.exchange_cores", library.exchange_cores, {1, 1 << 16},
             "that their bulk form takes");
  fields.add("collectives.low_latency_tokens", library.low_latency_tokens, {0, 1e12},
             "most on one device that their low-latency form has room for");
  add_tuning(fields, library);
}

}  // namespace tilesim
