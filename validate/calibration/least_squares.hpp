// Robust least squares, by Ceres' Levenberg-Marquardt solver.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

namespace tilesim {

// Fills the residuals at a point and, unless it is empty, their Jacobian, column by column. That starts as
// zeros.
using Residuals =
    std::function<void(std::span<const double> point, std::span<double> values, std::span<double> jacobian)>;

// Moves `point` to the best place that so many steps find.
void minimise(std::vector<double>& point, std::size_t residuals, int steps, const Residuals& evaluate);

// A residual whose square, halved, grows as `weight` x |error|, so that a few wild rows cannot bend a fit.
struct Robust {
  static constexpr double kCorner = 0.02;  // well inside the noise of measurement
  double size;                             // of the error, with its corner rounded
  double value;
  double slope;  // along the error

  Robust(double error, double weight)
      : size(std::hypot(error, kCorner)),
        value(error * std::sqrt(2 * weight / (size + kCorner))),
        slope(std::sqrt(weight * (size + kCorner) / 2) / size) {}
};

}  // namespace tilesim
