#include "workloads/kernels/kernel.hpp"

#include <cmath>

namespace tilesim {

Count to_count(double things) {
  constexpr double kMost = 1e15;
  constexpr double kRounding = 1e-9;
  if (!(things < kMost)) throw InputError("needs {:.3g} blocks, and the limit is {:.0e}", things, kMost);
  return std::max<Count>(1, static_cast<Count>(std::ceil(things - kRounding)));
}

}  // namespace tilesim
