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
    fields.add(table + "base", ring.base, kExpected,
               "base latency that NCCL's tuner assumes for this protocol when it picks an algorithm");
    fields.add(table + "hop", ring.hop, kExpected,
               "latency that the tuner assumes for each ring step within a node");
    fields.add(table + "speed", ring.speed, {0, 4},
               "bus bandwidth that the tuner assumes, as a share of link.bandwidth; 0 disables the protocol");
    fields.add(table + "pcie_hop", ring.pcie_hop, kExpected,
               "latency that the tuner assumes for each ring step on PCIe");
    fields.add(table + "pcie_speed", ring.pcie_speed, {0, 4},
               "bus bandwidth that the tuner assumes on PCIe, as a share of the link's; 0 disables it there");
    fields.add(table + "network_hop", ring.network_hop, kExpected,
               "latency that the tuner assumes for each ring step between nodes");
    fields.add(table + "tree_hop", ring.tree_hop, kExpected,
               "latency that the tuner assumes for each tree step within a node");
    fields.add(table + "tree_network_hop", ring.tree_network_hop, kExpected,
               "latency that the tuner assumes for each tree step between nodes");
  }
  fields.add("collectives.tuning.in_switch.base", library.in_switch_base, kExpected,
             "base latency that NCCL's tuner assumes for an in-switch (NVLS) all-reduce");
  fields.add("collectives.tuning.in_switch.speed", library.in_switch_speed, {0.01, 4},
             "bus bandwidth that the tuner assumes for NVLS, as a multiple of link.bandwidth");
}

}  // namespace

void add_fields(Fields& fields, CollectiveLibrary& library) {
  constexpr Bounds kDevices{2, 1 << 16};
  fields.add(
      list_field("collectives.algorithms", library.algorithms,
                 "all-reduce algorithms allowed, as in NCCL_ALGO: ring (the fallback), tree, in_switch"));
  fields.add(
      list_field("collectives.protocols", library.protocols,
                 "ring and tree protocols allowed, as in NCCL_PROTO: ll, ll128, simple (the fallback)"));
  fields.add("collectives.tree_share", library.tree_share, {0.1, 1},
             "bandwidth of a tree on a link, as a share of a ring's");
  fields.add("collectives.cores", library.cores, {0, 1 << 16},
             "cores (SMs) that a collective takes from the kernels that overlap it");
  fields.add("collectives.in_switch_devices", library.in_switch_devices, kDevices,
             "fewest devices in a node for which an all-reduce can run in the switch (NVLS)");
  fields.add("collectives.own_all_reduce", library.own_all_reduce,
             "the engine has a custom all-reduce, one-shot and two-shot, for small messages");
  fields.add("collectives.own_devices", library.own_devices, kDevices,
             "most devices that the custom all-reduce serves");
  fields.add("collectives.own_limit", library.own_limit, {},
             "message size from which the custom all-reduce gives way to NCCL");
  fields.add("collectives.one_shot_limit", library.one_shot_limit, {},
             "message size times devices from which two-shot replaces one-shot, on over two devices");
  fields.add("collectives.own_latency", library.own_latency, {0.2e-6, 50e-6},
             "fixed latency of the custom all-reduce, besides its barriers and reads");
  fields.add("collectives.own_second_pass", library.own_second_pass, {0, 50e-6},
             "extra latency of the two-shot all-reduce, to publish its sums and meet its peers again");
  fields.add("collectives.own_share", library.own_share, {0.2, 1},
             "share of the sustained link bandwidth that the custom all-reduce reaches");
  fields.add("collectives.own_window", library.own_window, {32e3, 8e6},
             "bytes that the custom all-reduce keeps in flight from each peer");
  fields.add("collectives.pat", library.pat,
             "all-gather and reduce-scatter may use NCCL's log-step PAT, with one device per node");
  fields.add("collectives.send_ll_limit", library.send_ll_limit, {},
             "most bytes per peer for which an all-to-all within a node uses the LL protocol");
  fields.add("collectives.own_exchange", library.own_exchange,
             "the engine has MoE dispatch and combine kernels like DeepEP's; if not, it uses all-to-all");
  fields.add("collectives.exchange_cores", library.exchange_cores, {1, 1 << 16},
             "cores (SMs) that the bulk dispatch and combine kernels occupy");
  fields.add("collectives.low_latency_tokens", library.low_latency_tokens, {0, 1e12},
             "most tokens per device that the low-latency dispatch and combine kernels take");
  add_tuning(fields, library);
}

}  // namespace tilesim
