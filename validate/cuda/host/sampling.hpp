// When to stop repeating a measurement, and what to report of it.
#pragma once

#include <functional>
#include <vector>

#include "host/power.hpp"

namespace tilesim::probe {

struct Sample {
  double microseconds = 0;
  double clock_mhz = 0;  // 0 if it could not be read
};

struct Measurement {
  double latency_us = 0;  // the mean, less the fastest and the slowest tenth
  double spread_pct = 0;  // the standard deviation of all samples, over their mean
  int samples = 0;
  double clock_mhz = 0;  // by the SMs' own cycle counters
  // Each of these is 0 where it does not apply.
  double locked_clock_mhz = 0;
  double sustained_s = 0;  // for how long the work ran without a pause
  Draw draw;
};

// A trimmed mean resists outliers as a median does, yet resolves less than one tick of the GPU's timer.
Measurement summarise(const std::vector<Sample>& samples);

// For work that is sampled in bursts.
struct StoppingRule {
  int min_samples = 10;
  double min_seconds = 0.5, max_seconds = 1;
  double quiet_pct = 0.5;
};

// Even work that outlasts the time limit is run this often.
inline constexpr size_t kFewestSamples = 3;

// Samples until the spread is small or has stopped changing. A slow clock is no reason to drop a sample,
// since the power limit holds every large GEMM well under the peak.
Measurement sample_until_stable(const std::function<Sample()>& take, const StoppingRule& rule,
                                const HostClock& clock = host_seconds);

}  // namespace tilesim::probe
