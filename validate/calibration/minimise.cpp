#include "validate/calibration/minimise.hpp"

#include <nlopt.h>

#include <memory>

namespace tilesim {

double minimise(std::vector<double>& point, std::span<const Bounds> box, Derivatives derivatives,
                CostFunction objective) {
  const nlopt_algorithm algorithm = derivatives == Derivatives::given ? NLOPT_LD_LBFGS : NLOPT_LN_NELDERMEAD;
  const std::unique_ptr<nlopt_opt_s, decltype(&nlopt_destroy)> solver(
      nlopt_create(algorithm, static_cast<unsigned>(point.size())), nlopt_destroy);
  std::vector<double> low;
  std::vector<double> high;
  for (const Bounds& bounds : box) {
    low.push_back(bounds.low);
    high.push_back(bounds.high);
  }
  nlopt_set_lower_bounds(solver.get(), low.data());
  nlopt_set_upper_bounds(solver.get(), high.data());
  nlopt_set_ftol_rel(solver.get(), 1e-7);
  nlopt_set_maxeval(solver.get(), 400);
  nlopt_set_vector_storage(solver.get(), 20);
  const auto call = [](unsigned size, const double* at, double* gradient, void* context) {
    return (*static_cast<CostFunction*>(context))({at, size}, {gradient, gradient != nullptr ? size : 0});
  };
  nlopt_set_min_objective(solver.get(), call, &objective);
  double value = 0;
  // Stopping short, as on round-off, still leaves the best point so far.
  if (nlopt_optimize(solver.get(), point.data(), &value) == NLOPT_INVALID_ARGS)
    throw std::logic_error("NLopt refused its problem");
  return value;
}

}  // namespace tilesim
