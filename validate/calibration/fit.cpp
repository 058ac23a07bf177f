#include "validate/calibration/fit.hpp"

#include <Eigen/Cholesky>

#include "validate/calibration/least_squares.hpp"

namespace tilesim {

Fitter::Fitter(Parameters& parameters, std::span<const Sample> samples)
    : parameters_(parameters),
      samples_(samples),
      errors_(parameters, samples),
      reached_(parameters.values.size()) {
  errors_.measure();
}

// A noisy suite counts for less. Maximum likelihood would divide by its error, and so give up on a suite that
// is merely hard; the root of that does not.
void Fitter::weigh() {
  constexpr double kTypical = 0.08;
  constexpr double kFloor = 0.04;  // two releases of one stack differ by this much
  std::map<std::pair<std::size_t, Measured>, std::pair<double, double>> sums;
  for (std::size_t row = 0; row < samples_.size(); ++row) {
    sums[samples_[row].series()].first += std::abs(errors_.errors()[row]);
    sums[samples_[row].series()].second += 1;
  }
  weights_.clear();
  for (const Sample& sample : samples_) {
    const auto [total, rows] = sums[sample.series()];
    weights_.push_back(sample.weight * std::sqrt(kTypical / std::max(total / rows, kFloor)));
  }
}

void Fitter::survey(double step, Survey which) {
  errors_.measure_slopes(step, which);
  surveyed_ = true;
  weigh();
  for (std::size_t row = 0; row < samples_.size(); ++row) {
    for (const auto& [knob, slope] : errors_.slopes()[row]) {
      for (const std::size_t value : parameters_.rigs[samples_[row].rig].knobs[knob].values)
        reached_[value] = !parameters_.values[value].held;
    }
  }
}

void Fitter::solve(int steps, double step) {
  std::vector<Value>& values = parameters_.values;
  std::vector<std::size_t> moving;
  std::vector<std::optional<std::size_t>> columns(values.size());
  std::vector<double> point;
  for (std::size_t value = 0; value < values.size(); ++value) {
    if (!values[value].free || !reached_[value]) continue;
    columns[value] = moving.size();
    moving.push_back(value);
    point.push_back(values[value].shift);
  }
  std::vector<double> applied;
  const auto move_to = [&](std::span<const double> shifts) {
    if (std::ranges::equal(shifts, applied)) return;
    applied.assign(shifts.begin(), shifts.end());
    for (std::size_t column = 0; column < moving.size(); ++column)
      values[moving[column]].shift = shifts[column];
    errors_.measure();
  };

  const std::size_t rows = samples_.size() + moving.size();
  int tried = 0;
  minimise(point, rows, steps,
           [&](std::span<const double> at, std::span<double> residuals, std::span<double> jacobian) {
             move_to(at);
             if (jacobian.empty()) ++tried;
             // A time has corners, so slopes are taken on alternate sides. None are needed after the last
             // step.
             if (!jacobian.empty() && tried < steps && !std::exchange(surveyed_, false))
               errors_.measure_slopes(step = -step, Survey::known_slopes);
             for (std::size_t row = 0; row < samples_.size(); ++row) {
               const Robust residual(errors_.errors()[row], weights_[row]);
               residuals[row] = residual.value;
               if (jacobian.empty()) continue;
               for (const auto& [knob, slope] : errors_.slopes()[row]) {
                 for (const std::size_t value : parameters_.rigs[samples_[row].rig].knobs[knob].values) {
                   if (const auto column = columns[value])
                     jacobian[*column * rows + row] += residual.slope * slope;
                 }
               }
             }
             for (std::size_t column = 0; column < moving.size(); ++column) {
               const double stiffness = std::sqrt(2 * kPull * values[moving[column]].pull);
               residuals[samples_.size() + column] = stiffness * at[column];
               if (!jacobian.empty()) jacobian[column * rows + samples_.size() + column] = stiffness;
             }
           });
  move_to(point);
}

// Standard errors, if each sample were off by a typical 10%. Values that trade off against each other come
// out as uncertain as those that nothing depends on.
std::vector<double> Fitter::uncertainties() const {
  constexpr double kNoise = 0.1;
  const auto size = std::ssize(parameters_.values);
  Eigen::MatrixXd information = Eigen::MatrixXd::Identity(size, size);
  for (std::size_t row = 0; row < samples_.size(); ++row) {
    Eigen::VectorXd along = Eigen::VectorXd::Zero(size);
    for (const auto& [index, slope] : errors_.slopes()[row]) {
      const Knob& knob = parameters_.rigs[samples_[row].rig].knobs[index];
      const double position = Axis::position_at(parameters_.coordinate_of(knob));
      along[static_cast<Eigen::Index>(knob.values.back())] = slope / (position * (1 - position) * kNoise);
    }
    information.noalias() += along * along.transpose();
  }
  const Eigen::VectorXd errors =
      information.ldlt().solve(Eigen::MatrixXd::Identity(size, size)).diagonal().cwiseSqrt();
  return {errors.begin(), errors.end()};
}

void converge(Fitter& fitter, const std::function<void(double)>& progress) {
  constexpr int kSteps = 6;
  constexpr std::array kLengths{0.15, 0.06, 0.03, 0.015};
  for (std::size_t stage = 0; stage < kLengths.size(); ++stage) {
    fitter.survey(kLengths[stage]);
    fitter.solve(kSteps, kLengths[stage] / 2);
    progress(as_double(stage + 1) / as_double(kLengths.size()));
  }
}

}  // namespace tilesim
