// The links of an on-chip mesh, and the share of a core's traffic that crosses each.
//
// Cores fill the rows one after another. Addresses are spread evenly over all the routers' slices, and data
// travels along its row first and then along the core's column. All rows therefore carry the same, and one
// resource stands for the links between two columns.
#pragma once

#include <vector>

#include "hw_models/devices/hardware.hpp"
#include "sim/fair_share.hpp"

namespace tilesim {

struct MeshShape {
  Count rows = 0;  // none without a mesh
  Count columns = 0;

  static MeshShape of(const Hardware& hardware);
  explicit operator bool() const { return rows > 0; }

  // Between a core and a slice, on average.
  double mean_hops() const;
  // Of all that the first `cores` cores draw evenly, the share on the busiest link. For the whole mesh that
  // is one of its bisection.
  double busiest_share(Count cores) const;

  // Each way of each link counts as one.
  std::size_t links() const;
  // Adds the links that bring data to a core, whose traffic would keep one link busy for `load`. Their ids
  // start at `first`.
  void add_route(Count core, double load, sim::ResourceId first, std::vector<sim::Usage>& usages) const;
};

}  // namespace tilesim
