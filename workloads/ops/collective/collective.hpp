// Communication between devices.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

enum class CollectiveKind { all_reduce, all_gather, reduce_scatter, all_to_all, send };
constexpr auto names_of(CollectiveKind /*unused*/) {
  return names("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send");
}

// A group is `devices` ranks that lie `stride` apart. Ranks 0 to `world` - 1 fall into such groups, and all
// the groups run at once. In a `send`, each rank but a group's last sends to the next.
struct Collective {
  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;  // one device's full buffer: the gathered output, the scattered input, or all that it sends
  Count devices = 1;
  Count stride = 1;
  Count world = 1;
  Count rail = -1;  // if not negative, of each `stride` interleaved groups only this one runs
};
const OpType& type_of(const Collective& shape);

}  // namespace tilesim
