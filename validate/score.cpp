#include "validate/score.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim {

Score score(std::vector<double> errors_pct) {
  const std::size_t rows = errors_pct.size();
  if (rows == 0) return {};
  const auto mean = [&] {
    return std::accumulate(errors_pct.begin(), errors_pct.end(), 0.0) / static_cast<double>(rows);
  };
  const double bias = mean();
  for (double& error : errors_pct) error = std::abs(error);
  std::ranges::sort(errors_pct);
  return {rows, mean(), (errors_pct[(rows - 1) / 2] + errors_pct[rows / 2]) / 2, errors_pct[rows * 9 / 10],
          bias};
}

}  // namespace tilesim
