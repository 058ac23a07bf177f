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
}

}  // namespace tilesim
