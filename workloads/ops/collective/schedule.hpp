// A collective algorithm as transfers between devices. The algorithms are pipelined, so all of their steps
// use the links at once, and each pair of devices has one transfer for all the steps together.
#pragma once

#include "hw_models/devices/system_layout.hpp"
#include "workloads/ops/collective/collective.hpp"

namespace tilesim {

// Who sends to whom. `direct` is from each device to every other: an all-to-all, or a shot of an all-reduce.
// `by_rail` goes only to the devices that have the same place in the other nodes.
enum class Pattern { ring, tree, doubling, in_switch, direct, chain, torus, by_rail };

struct Schedule {
  std::vector<Transfer> transfers;  // for a buffer of one byte
  // On the longest chain of transfers that wait for each other.
  EnumArray<Medium, Count> steps{};
};

// The devices of one group, node by node.
using Group = std::vector<std::vector<Count>>;

// Adds one group's transfers to those of the groups that run beside it.
void add_group(Schedule& schedule, Pattern pattern, CollectiveKind kind, const Group& group,
               const SystemLayout& layout);

}  // namespace tilesim
