#include "hw_models/devices/link_profile.hpp"

namespace tilesim {
namespace {

constexpr Bounds kShare{0.3, 1};
constexpr Bounds kStep{0.02e-6, 20e-6};

// A library gives a collective more blocks on faster links, so their rate of copying follows the links.
void add_fabric(Fields& fields, const std::string& table, FabricProfile& fabric, Bounds copy_speed) {
  fields.add(table + "sustained", fabric.sustained, kShare, "of nominal bandwidth, after packet headers");
  fields.add(table + "send_share", fabric.send_share, kShare, "the same, from point to point");
  fields.add(table + "ll_share", fabric.ll_share, kShare,
             "of the sustained, when the receiver polls LL flags");
  fields.add(table + "copy_speed", fabric.copy_speed, copy_speed,
             "of a ring's last step, which crosses no link, over nominal");
  fields.add(table + "send_copy_speed", fabric.send_copy_speed, copy_speed,
             "the same, of a device's own part of an all-to-all");
  fields.add(table + "ll_step", fabric.ll_step, kStep, "to see an LL flag and pass the data on");
  fields.add(table + "simple_step", fabric.simple_step, kStep,
             "fences and barriers in each step without flags");
  fields.add(table + "send_latency", fabric.send_latency, kStep, "handshake of point-to-point transfers");
  fields.add(table + "window", fabric.window, {32e3, 64e6}, "bytes under way before the pipeline is full");
}

void add_cluster(Fields& fields, ClusterProfile& cluster) {
  fields.add("link.cluster.proxy_step", cluster.proxy_step, kStep,
             "for the host's proxy to post a step on the network");
  fields.add("link.cluster.core_share", cluster.core_share, {0.05, 1},
             "of its port, at which one core of a collective across nodes moves data");
  fields.add("link.cluster.tree_share", cluster.tree_share, {0.5, 1.15},
             "a tree's rate between nodes, over that which its library states");
  fields.add("link.cluster.send_share", cluster.send_share, kShare,
             "of a NIC's sustained rate, from point to point");
  fields.add("link.cluster.send_ll_share", cluster.send_ll_share, {0.05, 0.5},
             "of a link's nominal rate, for small flagged sends");
  fields.add("link.cluster.round_latency", cluster.round_latency, kStep,
             "for each further round of peers in an all-to-all");
  fields.add("link.cluster.switch_peer", cluster.switch_peer, {0.01e-6, 2e-6},
             "for each device that a reduction in the switch waits for");
}

void add_exchange(Fields& fields, const std::string& table, ExchangeProfile& leg) {
  constexpr Bounds kLatency{0.5e-6, 80e-6};
  fields.add(table + "share", leg.share, kShare, "of a link's nominal rate, in the low-latency form");
  fields.add(table + "latency", leg.latency, kLatency, "for its flags and counts");
  fields.add(table + "group_latency", leg.group_latency, kStep, "for each expert that one core serves");
  fields.add(table + "network_latency", leg.network_latency, kLatency, "more, where it crosses the network");
  fields.add(table + "bulk_share", leg.bulk_share, kShare, "of a link's nominal rate, in the bulk form");
  fields.add(table + "bulk_latency", leg.bulk_latency, kLatency,
             "to agree on the counts and fill its queues");
  fields.add(table + "token", leg.token, {10, 8000}, "for a core to look at one token");
  fields.add(table + "copy", leg.copy, {5, 2000}, "and to queue each copy of it");
  fields.add(table + "copy_share", leg.copy_share, {0.05, 1}, "of its port, at which it moves their bytes");
  fields.add(table + "forwarding", leg.forwarding, {0.5, 6},
             "work on a copy for a node, over that on one for a device");
}

}  // namespace

void add_parameters(Fields& fields, LinkProfile& link) {
  add_fabric(fields, "link.", link.direct, {0.3, 100});
  // Even a few blocks copy several times faster than PCIe carries.
  add_fabric(fields, "link.pcie.", link.pcie, {5, 100});
  fields.add("link.kernel_latency", link.kernel_latency, {0.2e-6, 30e-6},
             "a collective's kernel loads its work and meets its peers");
  fields.add("link.ll128_share", link.ll128_share, kShare, "of the sustained, when it polls LL128 flags");
  fields.add("link.ll128_step", link.ll128_step, kStep, "to see an LL128 flag and pass the data on");
  fields.add("link.flag_window", link.flag_window, {1e3, 64e3},
             "of a flagged step, before more blocks join in");
  fields.add("link.flag_pass", link.flag_pass, kStep, "for one block to move that much");
  fields.add("link.fill", link.fill, {0.1, 3},
             "time to fill the pipeline, over that of its bytes on the links");
  fields.add("link.switch_share", link.switch_share, kShare,
             "of nominal bandwidth, while the switch reduces");
  fields.add("link.switch_latency", link.switch_latency, {5e-6, 60e-6}, "to stage, reduce and multicast");
  fields.add("link.switch_window", link.switch_window, {1e6, 256e6}, "bytes under way in those stages");
  fields.add("link.torus_share", link.torus_share, kShare, "of a torus link's nominal bandwidth");
  fields.add("link.network_share", link.network_share, kShare, "of a NIC's nominal bandwidth");
  add_cluster(fields, link.cluster);
  add_exchange(fields, "link.dispatch.", link.dispatch);
  add_exchange(fields, "link.combine.", link.combine);
}

}  // namespace tilesim
