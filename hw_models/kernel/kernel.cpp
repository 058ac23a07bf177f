#include "hw_models/kernel/kernel.hpp"

#include <bit>

namespace tilesim {

Occupancy occupancy_of(const Kernel& kernel, const Hardware& hardware) {
  const Occupancy fitting = occupancy(hardware, kernel.footprint);
  const Count asked = kernel.mapping.resident;
  return asked > 0 && asked < fitting.blocks ? Occupancy{asked, OccupancyLimit::mapping} : fitting;
}

SmallVector<Count, 10> residencies(Count most) {
  SmallVector<Count, 10> counts;
  for (Count count = 1; count <= most;) {
    counts.push_back(count);
    count += std::max<Count>(1, static_cast<Count>(std::bit_floor(static_cast<std::uint64_t>(count))) / 2);
  }
  return counts;
}

void refuse_count(double things) {
  throw InputError("needs {:.3g} blocks, and the limit is {:.0e}", things, kMostBlocks);
}

}  // namespace tilesim
