// From a collective to the flows of all its groups, routed and folded. None of it depends on the size or on a
// fitted parameter, so each case is worked out once.
#pragma once

#include "hw_models/devices/device.hpp"
#include "workloads/ops/collective/schedule.hpp"

namespace tilesim {

// How the groups lie in the system.
struct Spread {
  Count nodes = 0;    // the most that one group touches
  Count in_node = 0;  // the fewest devices that a group has in a node
};

// For a buffer of one byte.
struct LoweredCollective {
  sim::FoldedFlows flows;
  double sent = 0;  // by the busiest device
  Count steps = 0;
  Seconds flight;  // one way along each of those steps
  Count network_steps = 0;
  std::shared_ptr<const std::vector<LinkUse>> links;
};

// Says which links a communication loads, if `bytes` take these flows at these shares of the links' rates.
inline void note_links(Communication& time, const LoweredCollective& lowered, Bytes bytes,
                       const EnumArray<Medium, double>& shares) {
  time.links = lowered.links;
  for (const Medium medium : all_values<Medium>())
    time.link_scales[index_of(medium)] = bytes.value / shares[medium];
}

Spread spread_of(const Collective& collective, const Device& device);

std::shared_ptr<const LoweredCollective> lower_collective(const Collective& collective, Pattern pattern,
                                                          const Device& device);

}  // namespace tilesim
