#include "validate/calibration/roofline.hpp"

#include <algorithm>

#include "validate/calibration/minimise.hpp"
#include "validate/score.hpp"

namespace tilesim {

std::vector<double> roofline_errors(std::span<const RooflinePoint> points) {
  const auto errors = [&](std::span<const double> fitted) {
    std::vector<double> all;
    for (const RooflinePoint& point : points) {
      const Seconds time =
          microseconds(fitted[2]) + std::max(point.arithmetic / fitted[0], point.memory / fitted[1]);
      all.push_back(error_pct(time.value, point.measured.value));
    }
    return all;
  };
  const double shortest = in_microseconds(std::ranges::min(points, {}, &RooflinePoint::measured).measured);
  const std::vector<Bounds> box{{0.01, 2}, {0.01, 4}, {0, 4 * shortest}};
  std::vector<double> fitted{0.7, 0.8, shortest / 2};
  for (int restart = 0; restart < 3; ++restart) {
    minimise(fitted, box, Derivatives::none, [&](std::span<const double> at, std::span<double> /*gradient*/) {
      return score(errors(at)).mean;
    });
  }
  return errors(fitted);
}

}  // namespace tilesim
