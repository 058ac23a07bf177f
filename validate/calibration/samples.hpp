// Measured figures beside simulated ones, and how the difference follows each knob.
#pragma once

#include <bitset>

#include "validate/calibration/parameters.hpp"
#include "validate/columns.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

// One quantity of one row.
struct Sample {
  std::shared_ptr<Workload> workload;
  std::size_t suite = 0;
  std::size_t rig = 0;
  Measured quantity = Measured::latency_us;
  double measured = 0;  // in its column's unit
  Seconds time;         // that the row took, if that is known
  double weight = 1;
  std::bitset<kValuesOf<Family>> families;  // of the kernels that it runs
  bool communicates = false;

  // Samples that share a scale of error.
  std::pair<std::size_t, Measured> series() const { return {suite, quantity}; }
};

// In percent of the measurement.
double error_of(const Parameters& parameters, const Sample& sample);

// A sample's slopes along the coordinates of its rig's knobs. Most are zero, and left out.
using Slopes = std::vector<std::pair<std::size_t, double>>;

// Which slopes to measure: along every knob, or those that a free value acts on, or of those only the slopes
// that were not zero before.
enum class Survey { all, free_values, known_slopes };

// log(simulated / measured) of each sample. An energy counts as a power, so that an error in time cannot hide
// one in it.
class LogErrors {
 public:
  LogErrors(Parameters& parameters, std::span<const Sample> samples);

  // At the parameters' present values, with every mapping chosen anew.
  void measure();
  // With those mappings held, over a `step` of each axis.
  void measure_slopes(double step, Survey survey);

  const std::vector<double>& errors() const { return errors_; }
  const std::vector<Slopes>& slopes() const { return slopes_; }

 private:
  void measure_slopes(Rig& rig, std::size_t knob, std::span<const std::size_t> rows, double step);

  Parameters& parameters_;
  std::span<const Sample> samples_;
  std::vector<std::vector<std::vector<std::size_t>>> reached_;  // the rows of each rig and knob
  std::vector<double> errors_;
  std::vector<Slopes> slopes_;
};

}  // namespace tilesim
