// Fitting parameters to measured times, energies and traffic, through the real engine.
#pragma once

#include <bitset>
#include <functional>

#include "validate/calibration/parameters.hpp"
#include "validate/columns.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

// One quantity of one row.
struct Sample {
  std::shared_ptr<Workload> workload;
  std::size_t suite = 0;
  std::size_t stack = 0;
  Measured quantity = Measured::latency_us;
  double measured = 0;  // in its column's unit
  Seconds time;         // that the row took, if that is known
  double weight = 1;
  std::bitset<kValuesOf<Family>> families;  // of the kernels that it runs
  bool communicates = false;

  // Samples that share a scale of error.
  std::pair<std::size_t, Measured> series() const { return {suite, quantity}; }
};

struct Fit {
  std::vector<double> point;
  // How closely the samples pin each parameter down, as a share of its axis; 1 or more if they say nothing.
  std::vector<double> uncertainty;
  std::vector<bool> reached;  // whether it moves any sample's time at all
};

// Minimises the weighted mean of |log(predicted / measured)|, which a few wild rows cannot bend, with a weak
// pull towards the start. Noisier suites count for less. An energy is fitted as a power, so that an error in
// time cannot hide one in it. `after_round` is told the share of the work that is done.
Fit fit(const ParameterSpace& space, std::span<const Sample> samples,
        const std::function<void(double)>& after_round);

// log(predicted / measured) of each sample, on all cores.
std::vector<double> log_errors(const Tunables& tunables, std::span<const Sample> samples);

}  // namespace tilesim
