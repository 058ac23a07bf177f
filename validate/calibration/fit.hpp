// Fitting values to measured times, energies and traffic, through the real engine.
#pragma once

#include "validate/calibration/samples.hpp"

namespace tilesim {

// Of a squared shift. Crossing half an axis must gain a tenth of a point of error on one suite.
inline constexpr double kPull = 2.5e-4;

// Minimises the weighted mean of |log(simulated / measured)|, with a weak pull of each value towards no
// shift. Noisier suites count for less.
class Fitter {
 public:
  Fitter(Parameters& parameters, std::span<const Sample> samples);

  // Measures the slopes over this share of each axis. A long step sees past a corner, such
  // as a latency that other work hides until it is long enough.
  void survey(double step, Survey which = Survey::all);
  // Moves the free values that the last survey reached.
  void solve(int steps, double step);

  // Whether the value moved any sample in the last survey.
  bool reached(std::size_t value) const { return reached_[value]; }
  // How closely the samples pin each free value down, as a share of its axis; 1 where they say nothing.
  std::vector<double> uncertainties() const;

  Parameters& parameters() const { return parameters_; }
  std::span<const Sample> samples() const { return samples_; }
  const LogErrors& errors() const { return errors_; }
  const std::vector<double>& weights() const { return weights_; }

 private:
  void weigh();

  Parameters& parameters_;
  std::span<const Sample> samples_;
  LogErrors errors_;
  std::vector<double> weights_;
  std::vector<bool> reached_;
  bool surveyed_ = false;  // at the present values
};

// Moves all the free values, from long steps to short ones. `progress` is told the share that is done.
void converge(
    Fitter& fitter, const std::function<void(double)>& progress = [](double /*share*/) {});

}  // namespace tilesim
