#include "host/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim::probe {
namespace {

// The spread has settled when a quarter more samples move it by less than this share.
constexpr double kSettled = 0.05;

double trimmed_mean(std::vector<double> values) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const auto count = static_cast<long>(values.size()), cut = count / 10;
  return std::accumulate(values.begin() + cut, values.end() - cut, 0.0) /
         static_cast<double>(count - 2 * cut);
}

double spread_pct(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return 100 * std::sqrt(squares / (count - 1)) / std::abs(mean);
}

}  // namespace

Measurement summarise(const std::vector<Sample>& samples) {
  std::vector<double> times, clocks;
  for (const Sample& sample : samples) {
    times.push_back(sample.microseconds);
    if (sample.clock_mhz > 0) clocks.push_back(sample.clock_mhz);
  }
  return {trimmed_mean(times), spread_pct(times), static_cast<int>(samples.size()), trimmed_mean(clocks)};
}

Measurement sample_until_stable(const std::function<Sample()>& take, const StoppingRule& rule,
                                const HostClock& clock) {
  const double start = clock();
  std::vector<Sample> samples;
  size_t next_check = rule.min_samples;
  double last_spread = 0;
  while (true) {
    samples.push_back(take());
    const double elapsed = clock() - start;
    if (elapsed >= rule.max_seconds && samples.size() >= kFewestSamples) return summarise(samples);
    if (elapsed < rule.min_seconds || samples.size() < next_check) continue;
    const Measurement result = summarise(samples);
    if (result.spread_pct < rule.quiet_pct ||
        std::abs(result.spread_pct - last_spread) < kSettled * last_spread) {
      return result;
    }
    last_spread = result.spread_pct;
    next_check = samples.size() + std::max<size_t>(samples.size() / 4, rule.min_samples);
  }
}

}  // namespace tilesim::probe
