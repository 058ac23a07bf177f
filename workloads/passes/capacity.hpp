// What each level of a device has to hold.
#pragma once

#include <numeric>

#include "hw_models/kernel/residency.hpp"
#include "workloads/graph/memory_use.hpp"
#include "workloads/graph/placement.hpp"

namespace tilesim {

// Throws InputError for a level that the hardware lacks or that cannot hold a tensor, and for shares over 1.
Shares shares_of(const std::vector<Home>& homes, const Hardware& hardware);
EnumArray<Role, Shares> shares_of(const Placement& placement, const Hardware& hardware);

// What one shared level holds.
struct Holding {
  EnumArray<Role, Bytes> roles{};
  Bytes prefetch;  // the buffer
  Bytes reserve;   // that the runtime keeps for itself

  Bytes total() const { return std::accumulate(roles.begin(), roles.end(), Bytes{}) + prefetch + reserve; }
};
using Holdings = PerSharedLevel<Holding>;

// What is pinned in a cache keeps its copy in main memory; what lives in a tier does not.
Holdings holdings_of(const MemoryUse& use, const Placement& placement, Bytes reserve,
                     const Hardware& hardware);

struct Capacity {
  MemoryUse use;
  Bytes reserve;
  bool fits = false;
  Holdings held{};
};

}  // namespace tilesim
