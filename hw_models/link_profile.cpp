#include "hw_models/link_profile.hpp"

namespace tilesim {
namespace {

constexpr Bounds kShare{0.3, 1};
constexpr Bounds kStep{0.02e-6, 20e-6};
constexpr Bounds kCopyRate{50, 8000};

void add_fabric(Fields& fields, const std::string& table, FabricProfile& fabric) {
  fields.add(table + "sustained", fabric.sustained, kShare, "of nominal bandwidth, after packet headers");
  fields.add(table + "send_share", fabric.send_share, kShare, "the same, from point to point");
  fields.add(table + "flag_share", fabric.flag_share, kShare,
             "of the sustained, when the receiver polls flags");
  fields.add(table + "ll_step", fabric.ll_step, kStep, "to see an LL flag and pass the data on");
  fields.add(table + "simple_step", fabric.simple_step, kStep,
             "fences and barriers in each step without flags");
  fields.add(table + "send_latency", fabric.send_latency, kStep, "handshake of point-to-point transfers");
  fields.add(table + "window", fabric.window, {32e3, 64e6}, "bytes under way before the pipeline is full");
}

}  // namespace

void add_parameters(Fields& fields, LinkProfile& link) {
  add_fabric(fields, "link.", link.direct);
  add_fabric(fields, "link.pcie.", link.pcie);
  fields.add("link.kernel_latency", link.kernel_latency, {0.2e-6, 30e-6},
             "a collective's kernel loads its work and meets its peers");
  fields.add("link.ll128_step", link.ll128_step, kStep, "to see an LL128 flag and pass the data on");
  fields.add("link.flag_pass", link.flag_pass, kStep,
             "for all of a block's threads to move one flagged word");
  fields.add("link.copy_rate", link.copy_rate, kCopyRate, "of a ring's last step, which crosses no link");
  fields.add("link.send_copy_rate", link.send_copy_rate, kCopyRate,
             "of a device's own part of an all-to-all");
  fields.add("link.fill", link.fill, {0.1, 3},
             "time to fill the pipeline, over that of its bytes on the links");
  fields.add("link.switch_share", link.switch_share, kShare,
             "of nominal bandwidth, while the switch reduces");
  fields.add("link.switch_latency", link.switch_latency, {2e-6, 60e-6}, "to stage, reduce and multicast");
  fields.add("link.switch_window", link.switch_window, {1e6, 256e6}, "bytes under way in those stages");
  fields.add("link.torus_share", link.torus_share, kShare, "of a torus link's nominal bandwidth");
  fields.add("link.network_share", link.network_share, kShare, "of a NIC's nominal bandwidth");
}

}  // namespace tilesim
