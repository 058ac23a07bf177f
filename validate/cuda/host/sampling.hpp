// When to stop repeating a measurement, and what to report of it.
#pragma once

#include <functional>
#include <vector>

namespace tilesim::probe {

struct Sample {
  double microseconds = 0;
  double clock_mhz = 0;  // 0 if it could not be read
};

struct Measurement {
  double latency_us = 0;  // the mean, less the fastest and the slowest tenth
  double spread_pct = 0;  // the standard deviation of all samples, over their mean
  int samples = 0;
  double clock_mhz = 0;
};

// A trimmed mean resists outliers as a median does, yet resolves less than one tick of the GPU's timer.
Measurement summarise(const std::vector<Sample>& samples);

struct StoppingRule {
  int min_samples = 10;
  double min_seconds = 0.5, max_seconds = 15;
  double quiet_pct = 0.5;
  double throttled_below_mhz = 0;
};

// Wall time, which tests replace.
struct HostClock {
  std::function<double()> seconds;
  std::function<void()> pause;
};

HostClock real_clock();

// Samples until the spread is small or has stopped changing. A throttled sample is dropped and followed by
// a pause, unless the device does little else: then the throttled samples are the measurement.
Measurement sample_until_stable(const std::function<Sample()>& take, const StoppingRule& rule,
                                const HostClock& clock = real_clock());

}  // namespace tilesim::probe
