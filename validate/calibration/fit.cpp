// A trust-region method. Each round measures the slope of every residual along every parameter with the
// mappings held, lets NLopt minimise the loss of that linear model, and checks the step with mappings chosen
// anew.
#include "validate/calibration/fit.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <cmath>
#include <map>

#include "validate/calibration/minimise.hpp"
#include "validate/suite.hpp"

namespace tilesim {
namespace {

constexpr int kMostRounds = 24;
constexpr double kSmoothing = 0.01;  // rounds the corner of |r|, well inside the noise of measurement
constexpr double kPull = 0.004;      // crossing half an axis must gain a tenth of a point of error

// Times and a meter at the limit see only the sum of the energies. A what-if needs each to stay plausible.
double pull_of(const Parameter& parameter) { return parameter.key.ends_with("_energy") ? 12 * kPull : kPull; }

// A sample's slopes, by parameter; most are zero and left out.
using Slopes = std::vector<std::pair<std::size_t, double>>;

using Matrix = std::vector<std::vector<double>>;

// Of a positive definite matrix, which needs no pivoting.
Matrix inverse(Matrix matrix) {
  for (std::size_t k = 0; k < matrix.size(); ++k) {
    const double pivot = std::exchange(matrix[k][k], 1);
    for (double& entry : matrix[k]) entry /= pivot;
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      if (i == k) continue;
      const double factor = std::exchange(matrix[i][k], 0);
      for (std::size_t j = 0; j < matrix.size(); ++j) matrix[i][j] -= factor * matrix[k][j];
    }
  }
  return matrix;
}

Metrics simulated(const Tunables& tunables, const Sample& sample, bool hold_mappings) {
  return sample.workload->simulate(tunables.device, tunables.stacks[sample.stack], hold_mappings)
      .result.total;
}

// Traffic may come out as nothing at all, which has no logarithm.
double log_error(const Metrics& total, const Hardware& hardware, const Sample& sample) {
  return std::log(
      std::max(simulated_value(total, hardware, sample.quantity).value_or(0) / sample.measured, 1e-3));
}

double residual(const Tunables& tunables, const Sample& sample, bool hold_mappings) {
  const Metrics total = simulated(tunables, sample, hold_mappings);
  const bool as_power = sample.quantity == Measured::energy_j && sample.time;
  return log_error(total, tunables.device.hardware, sample) -
         (as_power ? std::log(total.time / sample.time) : 0);
}

std::vector<double> residuals(const Tunables& tunables, std::span<const Sample> samples) {
  std::vector<double> all(samples.size());
  tbb::parallel_for(std::size_t{0}, samples.size(),
                    [&](std::size_t row) { all[row] = residual(tunables, samples[row], false); });
  return all;
}

double smooth_abs(double value) { return std::sqrt(value * value + kSmoothing * kSmoothing); }

bool affects(const Parameter& parameter, const Sample& sample) {
  return parameter.stack.value_or(sample.stack) == sample.stack &&
         (sample.communicates || !parameter.of_links()) &&
         (!parameter.family || sample.families[index_of(*parameter.family)]);
}

class Fitter {
 public:
  Fitter(const ParameterSpace& space, std::span<const Sample> samples)
      : space_(space),
        samples_(samples),
        point_(space.start()),
        residuals_(residuals(space.at(point_), samples)) {
    for (const Parameter& parameter : space.parameters()) pulls_.push_back(pull_of(parameter));
  }

  // Returns whether another round is worth its time.
  bool round(int number) {
    constexpr double kSmallestRadius = 0.004;
    constexpr double kSmallestGain = 3e-4;
    // The model has corners, so slopes are taken over a step like the one to come, and on alternate sides.
    measure_slopes(std::clamp(radius_ / 3, 0.008, 0.04) * (number % 2 == 0 ? 1 : -1),
                   number % 5 == 1 || number == 12);
    weigh();
    const double before = loss(point_, residuals_);
    for (; radius_ > kSmallestRadius; radius_ /= 2.5) {
      const auto [next, promised] = best_step();
      std::vector<double> next_residuals = residuals(space_.at(next), samples_);
      const double gain = before - loss(next, next_residuals);
      if (gain <= 0) continue;
      point_ = next;
      residuals_ = std::move(next_residuals);
      radius_ = std::min(0.25, radius_ * (gain > 0.5 * (before - promised)   ? 1.6
                                          : gain > 0.2 * (before - promised) ? 1
                                                                             : 0.6));
      stalls_ = gain < kSmallestGain * before ? stalls_ + 1 : 0;
      return stalls_ < 3;
    }
    residuals_ = residuals(space_.at(point_), samples_);  // brings this point's mappings back
    radius_ = 5 * kSmallestRadius;
    return ++stalls_ < 3;
  }

  // A latency that other work hides has no slope until it is long enough to show, and no step finds it. So
  // each parameter of one family or stack is also tried across its whole axis.
  void leap() {
    weigh();
    const std::vector<Parameter>& parameters = space_.parameters();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (!parameters[i].family && !parameters[i].stack) continue;
      std::vector<std::size_t> rows;
      for (std::size_t row = 0; row < samples_.size(); ++row) {
        const bool flat = std::ranges::count(slopes_[row], i, &Slopes::value_type::first) == 0;
        if (affects(parameters[i], samples_[row]) && (parameters[i].family || !flat)) rows.push_back(row);
      }
      for (const double distance : {0.12, -0.12, 0.35, -0.35}) {
        std::vector<double> point = point_;
        point[i] += distance;
        if (rows.empty() || point[i] < 0 || point[i] > 1) continue;
        const Tunables moved = space_.at(point);
        std::vector<double> errors = residuals_;
        tbb::parallel_for_each(rows,
                               [&](std::size_t row) { errors[row] = residual(moved, samples_[row], true); });
        if (loss(point, errors) >= loss(point_, residuals_)) continue;
        point_ = std::move(point);
        residuals_ = std::move(errors);
      }
    }
    residuals_ = residuals(space_.at(point_), samples_);
    radius_ = std::max(radius_, 0.05);
  }

  Fit result() const {
    // Standard errors, if each sample were off by a typical 10%. Parameters that trade off against each other
    // come out as uncertain as those that nothing depends on.
    constexpr double kNoise = 0.1;
    constexpr double kRoundOff = 1e-3;  // by which the minimiser stirs a parameter that nothing depends on
    const std::size_t size = point_.size();
    Fit found{point_, std::vector<double>(size), std::vector<bool>(size)};
    Matrix information(size, std::vector<double>(size));
    for (std::size_t i = 0; i < size; ++i) information[i][i] = 1;
    for (const Slopes& slopes : slopes_) {
      for (const auto& [i, along_i] : slopes) {
        found.reached[i] = true;
        for (const auto& [j, along_j] : slopes) information[i][j] += along_i * along_j / (kNoise * kNoise);
      }
    }
    const Matrix covariance = inverse(information);
    for (std::size_t i = 0; i < size; ++i) {
      found.uncertainty[i] = std::sqrt(covariance[i][i]);
      found.reached[i] = found.reached[i] || std::abs(point_[i] - space_.start()[i]) > kRoundOff;
    }
    return found;
  }

 private:
  // Maximum likelihood, if each suite's errors are Laplacian with a scale of their own.
  void weigh() {
    constexpr double kTypical = 0.08;
    constexpr double kFloor = 0.04;  // two releases of one stack differ by this much
    std::map<std::pair<std::size_t, Measured>, std::pair<double, double>> sums;
    for (std::size_t row = 0; row < samples_.size(); ++row) {
      sums[samples_[row].series()].first += std::abs(residuals_[row]);
      sums[samples_[row].series()].second += 1;
    }
    weights_.clear();
    for (const Sample& sample : samples_) {
      const auto [total, rows] = sums[sample.series()];
      weights_.push_back(sample.weight * kTypical / std::max(total / rows, kFloor));
    }
  }

  // Most slopes are zero and stay so for a while; unless `all`, those are not measured again.
  void measure_slopes(double step, bool all) {
    const std::vector<Parameter>& parameters = space_.parameters();
    std::vector<Tunables> moved;
    std::vector<double> steps;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      std::vector<double> point = point_;
      steps.push_back(point[i] + step > 1 || point[i] + step < 0 ? -step : step);
      point[i] += steps.back();
      moved.push_back(space_.at(point));
    }
    const std::vector<Slopes> earlier = std::exchange(slopes_, std::vector<Slopes>(samples_.size()));
    tbb::parallel_for(std::size_t{0}, samples_.size(), [&](std::size_t row) {
      const Sample& sample = samples_[row];
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (!affects(parameters[i], sample)) continue;
        if (!all && std::ranges::count(earlier[row], i, &Slopes::value_type::first) == 0) continue;
        const double change = residual(moved[i], sample, true) - residuals_[row];
        if (std::abs(change) > 1e-7) slopes_[row].emplace_back(i, change / steps[i]);
      }
    });
  }

  double loss(std::span<const double> point, std::span<const double> errors) const {
    double total = 0;
    for (std::size_t row = 0; row < errors.size(); ++row) total += weights_[row] * smooth_abs(errors[row]);
    for (std::size_t i = 0; i < point.size(); ++i)
      total += pulls_[i] * std::pow(point[i] - space_.start()[i], 2);
    return total;
  }

  std::pair<std::vector<double>, double> best_step() const {
    std::vector<Bounds> box;
    for (const double position : point_)
      box.push_back({std::max(0.0, position - radius_), std::min(1.0, position + radius_)});
    std::vector<double> errors(samples_.size());
    std::vector<double> next = point_;
    // Damping keeps a step out of directions that the linear model barely tells apart.
    const double damping = 2e-5 / (radius_ * radius_);
    const double promised = minimise(
        next, box, Derivatives::given, [&](std::span<const double> point, std::span<double> gradient) {
          double penalty = 0;
          for (std::size_t i = 0; i < point.size(); ++i) {
            penalty += damping * std::pow(point[i] - point_[i], 2);
            if (!gradient.empty())
              gradient[i] =
                  2 * pulls_[i] * (point[i] - space_.start()[i]) + 2 * damping * (point[i] - point_[i]);
          }
          for (std::size_t row = 0; row < errors.size(); ++row) {
            errors[row] = residuals_[row];
            for (const auto& [i, slope] : slopes_[row]) errors[row] += slope * (point[i] - point_[i]);
            if (gradient.empty()) continue;
            const double push = weights_[row] * errors[row] / smooth_abs(errors[row]);
            for (const auto& [i, slope] : slopes_[row]) gradient[i] += push * slope;
          }
          return loss(point, errors) + penalty;
        });
    return {next, promised};
  }

  const ParameterSpace& space_;
  std::span<const Sample> samples_;
  std::vector<double> point_;
  std::vector<double> residuals_;
  std::vector<double> weights_;
  std::vector<double> pulls_;
  std::vector<Slopes> slopes_;
  double radius_ = 0.12;
  int stalls_ = 0;
};

}  // namespace

std::vector<double> log_errors(const Tunables& tunables, std::span<const Sample> samples) {
  std::vector<double> all(samples.size());
  tbb::parallel_for(std::size_t{0}, samples.size(), [&](std::size_t row) {
    all[row] = log_error(simulated(tunables, samples[row], false), tunables.device.hardware, samples[row]);
  });
  return all;
}

Fit fit(const ParameterSpace& space, std::span<const Sample> samples,
        const std::function<void(double)>& after_round) {
  Fitter fitter(space, samples);
  for (int round = 1; round <= kMostRounds; ++round) {
    const bool gaining = fitter.round(round);
    if (round == 5 || round == 11) fitter.leap();
    if (round > 11 && !gaining) break;
    after_round(as_double(round) / (kMostRounds + 1));
  }
  after_round(1);
  return fitter.result();
}

}  // namespace tilesim
