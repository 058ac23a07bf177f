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

// Those that only large groups and several nodes show.
struct ClusterProfile {
  Seconds proxy_step{2e-6};
  double core_share = 0.18;
  double tree_share = 1;
  double send_share = 0.92;
  double send_ll_share = 0.2;
  Seconds round_latency{8e-6};
  Seconds switch_peer{0.25e-6};
};

// One leg of the experts' own exchange.
struct ExchangeProfile {
  double share = 0.7;
  Seconds latency{7e-6};
  Seconds group_latency{2.5e-6};
  Seconds network_latency{8e-6};
  double bulk_share = 0.7;
  Seconds bulk_latency{20e-6};
  Cycles token{600};
  Cycles copy{120};
  double copy_share = 0.24;
  double forwarding = 1.3;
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
  double network_share = 0.97;
  ClusterProfile cluster;
  ExchangeProfile dispatch;
  ExchangeProfile combine{.share = 0.65,
                          .latency{9e-6},
                          .group_latency{0.7e-6},
                          .network_latency{12e-6},
                          .bulk_latency{28e-6},
                          .token{1200},
                          .copy{60},
                          .copy_share = 0.22,
                          .forwarding = 1.8};
};

void add_parameters(Fields& fields, LinkProfile& link);

}  // namespace tilesim
