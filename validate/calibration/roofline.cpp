#include "validate/calibration/roofline.hpp"

#include <algorithm>

#include "validate/calibration/least_squares.hpp"
#include "validate/score.hpp"

namespace tilesim {
namespace {

// The three parts of a time, from the logarithms of their factors. The lesser of the first two is zero.
std::array<Seconds, 3> parts_of(const RooflinePoint& point, std::span<const double> logs) {
  std::array parts{point.arithmetic * std::exp(logs[0]), point.memory * std::exp(logs[1]),
                   Seconds{std::exp(logs[2])}};
  parts[parts[0] < parts[1] ? 0 : 1] = {};
  return parts;
}

}  // namespace

std::vector<double> roofline_errors(std::span<const RooflinePoint> points) {
  constexpr int kSteps = 60;
  const Seconds shortest = std::ranges::min(points, {}, &RooflinePoint::measured).measured;
  std::vector<double> logs{0.3, 0.2, std::log(shortest.value / 2)};
  minimise(logs, points.size(), kSteps,
           [&](std::span<const double> at, std::span<double> values, std::span<double> jacobian) {
             for (std::size_t row = 0; row < points.size(); ++row) {
               const auto parts = parts_of(points[row], at);
               const Seconds time = parts[0] + parts[1] + parts[2];
               const Robust residual(std::log(time / points[row].measured), 1);
               values[row] = residual.value;
               for (std::size_t i = 0; i < parts.size() && !jacobian.empty(); ++i)
                 jacobian[i * points.size() + row] = residual.slope * (parts[i] / time);
             }
           });
  std::vector<double> errors;
  for (const RooflinePoint& point : points) {
    const auto parts = parts_of(point, logs);
    errors.push_back(error_pct((parts[0] + parts[1] + parts[2]).value, point.measured.value));
  }
  return errors;
}

}  // namespace tilesim
