#include "hw_models/devices/link_profile.hpp"

namespace tilesim {
namespace {

constexpr Bounds kShare{0.3, 1};
constexpr Bounds kStep{0.02e-6, 20e-6};

// A library gives a collective more blocks on faster links, so their rate of copying follows the links.
void add_fabric(Fields& fields, const std::string& table, FabricProfile& fabric, Bounds copy_speed) {
  fields.add(table + "sustained", fabric.sustained, kShare,
             "share of a link's peak bandwidth that collectives sustain, after packet headers");
  fields.add(table + "send_share", fabric.send_share, kShare,
             "share of a link's peak bandwidth that sends and all-to-alls reach");
  fields.add(table + "ll_share", fabric.ll_share, kShare,
             "share of the sustained link bandwidth left while a receiver polls NCCL's LL flags");
  fields.add(table + "copy_speed", fabric.copy_speed, copy_speed,
             "speed of the local copy that ends a ring, as a multiple of the link bandwidth");
  fields.add(table + "send_copy_speed", fabric.send_copy_speed, copy_speed,
             "speed of the local copy in an all-to-all, as a multiple of the link bandwidth");
  fields.add(table + "ll_step", fabric.ll_step, kStep,
             "latency of each ring or tree step in the LL protocol: to see a flag and pass data on");
  fields.add(table + "simple_step", fabric.simple_step, kStep,
             "latency of each ring or tree step in the Simple protocol: its fences and barriers");
  fields.add(table + "send_latency", fabric.send_latency, kStep,
             "latency of the handshake that starts a send or an all-to-all");
  fields.add(table + "window", fabric.window, {32e3, 64e6},
             "bytes that a collective must have in flight to fill its pipeline");
}

void add_cluster(Fields& fields, ClusterProfile& cluster) {
  fields.add("link.cluster.proxy_step", cluster.proxy_step, kStep,
             "time for the host's proxy thread to post one step of a collective to the network");
  fields.add("link.cluster.core_share", cluster.core_share, {0.05, 1},
             "share of core.port at which each core of a multi-node collective moves data");
  fields.add("link.cluster.tree_share", cluster.tree_share, {0.5, 1.15},
             "bandwidth of a tree all-reduce, as a multiple of what collectives.tree_share gives");
  fields.add("link.cluster.send_share", cluster.send_share, kShare,
             "share of a NIC's sustained bandwidth that sends and all-to-alls reach");
  fields.add("link.cluster.send_ll_share", cluster.send_ll_share, {0.05, 0.5},
             "share of a link's peak bandwidth that a small all-to-all reaches in the LL protocol");
  fields.add("link.cluster.round_latency", cluster.round_latency, kStep,
             "latency of each round of peers after the first in an all-to-all");
  fields.add("link.cluster.switch_peer", cluster.switch_peer, {0.01e-6, 2e-6},
             "latency that each device of a node adds to an in-switch (NVLS) all-reduce");
}

void add_exchange(Fields& fields, const std::string& table, ExchangeProfile& leg) {
  constexpr Bounds kLatency{0.5e-6, 80e-6};
  fields.add(table + "share", leg.share, kShare,
             "share of a link's peak bandwidth that DeepEP's low-latency kernels reach");
  fields.add(table + "latency", leg.latency, kLatency,
             "fixed latency of DeepEP's low-latency kernels, for their flags and token counts");
  fields.add(table + "group_latency", leg.group_latency, kStep,
             "time that DeepEP's low-latency kernels take for each expert that one core serves");
  fields.add(table + "network_latency", leg.network_latency, kLatency,
             "extra latency of DeepEP's low-latency kernels across nodes");
  fields.add(table + "bulk_share", leg.bulk_share, kShare,
             "share of a link's peak bandwidth that DeepEP's bulk (normal) kernels reach");
  fields.add(table + "bulk_latency", leg.bulk_latency, kLatency,
             "fixed latency of DeepEP's bulk kernels, to agree on token counts and fill queues");
  fields.add(table + "token", leg.token, {10, 8000},
             "cycles that a core of DeepEP's bulk kernels spends on each token");
  fields.add(table + "copy", leg.copy, {5, 2000},
             "cycles that a core of DeepEP's bulk kernels takes to queue each copy of a token");
  fields.add(table + "copy_share", leg.copy_share, {0.05, 1},
             "share of core.port at which a core of DeepEP's kernels copies tokens");
  fields.add(table + "forwarding", leg.forwarding, {0.5, 6},
             "cost of a token's copy for a node, as a multiple of one for a device (bulk kernels)");
}

}  // namespace

void add_parameters(Fields& fields, LinkProfile& link) {
  add_fabric(fields, "link.", link.direct, {0.3, 100});
  // Even a few blocks copy several times faster than PCIe carries.
  add_fabric(fields, "link.pcie.", link.pcie, {5, 100});
  fields.add("link.kernel_latency", link.kernel_latency, {0.2e-6, 30e-6},
             "start-up time of a collective's kernel, to load its work and meet its peers");
  fields.add("link.ll128_share", link.ll128_share, kShare,
             "share of the sustained link bandwidth left while a receiver polls LL128 flags");
  fields.add("link.ll128_step", link.ll128_step, kStep,
             "latency of each ring or tree step in the LL128 protocol");
  fields.add("link.flag_window", link.flag_window, {1e3, 64e3},
             "bytes of an LL or LL128 step that one block moves before more blocks join in");
  fields.add("link.flag_pass", link.flag_pass, kStep, "time for one block to move link.flag_window bytes");
  fields.add("link.fill", link.fill, {0.1, 3},
             "time to fill a collective's pipeline, as a multiple of its window's transfer time");
  fields.add("link.switch_share", link.switch_share, kShare,
             "share of a link's peak bandwidth that an in-switch (NVLS) all-reduce reaches");
  fields.add("link.switch_latency", link.switch_latency, {5e-6, 60e-6},
             "fixed latency of an in-switch all-reduce, to stage, reduce and multicast");
  fields.add("link.switch_window", link.switch_window, {1e6, 256e6},
             "bytes that an in-switch all-reduce must have in flight to fill its pipeline");
  fields.add("link.torus_share", link.torus_share, kShare,
             "share of a torus link's peak bandwidth that can be sustained");
  fields.add("link.network_share", link.network_share, kShare,
             "share of a NIC's peak bandwidth that can be sustained");
  add_cluster(fields, link.cluster);
  add_exchange(fields, "link.dispatch.", link.dispatch);
  add_exchange(fields, "link.combine.", link.combine);
}

}  // namespace tilesim
