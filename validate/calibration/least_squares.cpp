// This solver of Ceres' is all in a header, so the program loads no numerical library when it starts.
#include "validate/calibration/least_squares.hpp"

#include <ceres/tiny_solver.h>

namespace tilesim {
namespace {

struct Function {
  using Scalar = double;
  enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = Eigen::Dynamic };

  std::size_t parameters;
  std::size_t residuals;
  const Residuals& evaluate;

  int NumResiduals() const { return static_cast<int>(residuals); }
  int NumParameters() const { return static_cast<int>(parameters); }
  bool operator()(const double* point, double* values, double* jacobian) const {
    const std::span slopes(jacobian, jacobian == nullptr ? 0 : residuals * parameters);
    std::ranges::fill(slopes, 0);
    evaluate({point, parameters}, {values, residuals}, slopes);
    return true;
  }
};

}  // namespace

void minimise(std::vector<double>& point, std::size_t residuals, int steps, const Residuals& evaluate) {
  if (point.empty()) return;
  ceres::TinySolver<Function> solver;
  solver.options.max_num_iterations = steps + 1;
  // A simulated time has corners, so the first step is a cautious one.
  solver.options.initial_trust_region_radius = 2;
  Eigen::VectorXd at = Eigen::Map<Eigen::VectorXd>(point.data(), std::ssize(point));
  solver.Solve({point.size(), residuals, evaluate}, &at);
  std::ranges::copy(at, point.begin());
}

}  // namespace tilesim
