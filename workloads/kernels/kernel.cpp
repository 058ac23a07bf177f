#include "workloads/kernels/kernel.hpp"

#include <bit>
#include <cmath>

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

Count to_count(double things) {
  constexpr double kMost = 1e15;
  constexpr double kRounding = 1e-9;
  if (!(things < kMost)) throw InputError("needs {:.3g} blocks, and the limit is {:.0e}", things, kMost);
  return std::max<Count>(1, static_cast<Count>(std::ceil(things - kRounding)));
}

}  // namespace tilesim
