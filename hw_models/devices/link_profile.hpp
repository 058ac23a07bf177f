// Physical parameters of communication between devices. The meaning of every member is in link_profile.cpp.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

// Those that depend on what kind of link joins a node's devices.
struct FabricProfile {
  double sustained;
  double send_share;
  double ll_share;
  double copy_speed;
  double send_copy_speed;
  Seconds ll_step;
  Seconds simple_step;
  Seconds send_latency;
  Bytes window;
};

struct LinkProfile {
  // NVLink and its like, and PCIe. A device keeps both, since a chip comes on either kind of board.
  FabricProfile direct{0.8, 0.68, 0.95, 1.5, 2, Seconds{0.25e-6}, Seconds{3.5e-6}, Seconds{5e-6}, Bytes{3e6}};
  FabricProfile pcie{0.66, 0.7, 0.9, 8, 16, Seconds{0.4e-6}, Seconds{3e-6}, Seconds{3e-6}, Bytes{0.25e6}};
  Seconds kernel_latency{4e-6};
  double ll128_share = 0.9;
  Seconds ll128_step{1.8e-6};
  Seconds flag_pass{0.2e-6};
  Bytes flag_window{4096};
  double fill = 0.9;
  double switch_share = 0.62;
  Seconds switch_latency{18e-6};
  Bytes switch_window{16e6};
  double torus_share = 0.95;
  double network_share = 0.92;
};

void add_parameters(Fields& fields, LinkProfile& link);

}  // namespace tilesim
