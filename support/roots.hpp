// Root finding for the model's few fixed points.
#pragma once

#include <boost/math/tools/toms748_solve.hpp>
#include <cstdint>

namespace tilesim {

// Where an increasing function crosses zero, or the end of the interval that is nearest to doing so.
template <class Function>
double find_root(const Function& function, double low, double high) {
  constexpr unsigned kBits = 14;
  const double at_low = function(low);
  if (at_low >= 0 || low >= high) return low;
  const double at_high = function(high);
  if (at_high <= 0) return high;
  std::uintmax_t evaluations = 30;
  const auto [below, above] = boost::math::tools::toms748_solve(
      function, low, high, at_low, at_high, boost::math::tools::eps_tolerance<double>(kBits), evaluations);
  return (below + above) / 2;
}

}  // namespace tilesim
