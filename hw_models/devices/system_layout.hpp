// Where the devices of a run sit in a system, and which links lie between them.
#pragma once

#include "hw_models/devices/system.hpp"

namespace tilesim {

// The kinds of `sim::Link`.
enum class Medium { node, network };
constexpr auto names_of(Medium /*unused*/) { return names("node", "network"); }

// Stands for the switch of the node at a transfer's other end.
inline constexpr Count kSwitch = -1;

struct Transfer {
  Count from;
  Count to;
  Bytes bytes;
  Count copies = 1;
};

// One axis of the part of a torus that a run has.
struct TorusAxis {
  Count length;
  Count stride;  // in devices
  bool wraps;

  Count position(Count device) const { return device / stride % length; }
};

struct RoutedTransfers {
  sim::Flows flows;
  // By which other transfers in the system know each link; -1 for a flow's own.
  std::vector<Count> link_names;
  // Of the routes through a platform. Other systems state their latencies.
  Seconds mean_latency;
  Seconds longest_latency;
};

// Devices fill one node after another. Refers to the system, so it must not outlive it.
class SystemLayout {
 public:
  SystemLayout(const System& system, Bandwidth device_bandwidth, Count devices);

  // Each host of a platform is a node.
  Count node_of(Count device) const { return system_.platform ? device : device / system_.node.devices; }
  Fabric fabric() const { return system_.node.fabric; }
  // Empty unless the node is a torus.
  const std::vector<TorusAxis>& axes() const { return axes_; }
  // Blocks of this many devices lie alike and share no link; 0 if there are no such blocks.
  Count period() const;

  RoutedTransfers route(std::span<const Transfer> transfers) const;

 private:
  const System& system_;
  Bandwidth bandwidth_;
  std::vector<TorusAxis> axes_;
};

}  // namespace tilesim
