#include "validate/calibration/samples.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <cmath>

#include "validate/suite.hpp"

namespace tilesim {
namespace {

Metrics simulated(const Setup& setup, const Sample& sample, bool hold_mappings) {
  return compared_metrics(sample.workload->simulate(setup.device, setup.stack, hold_mappings));
}

// Traffic may come out as nothing at all, which has no logarithm.
double ratio_of(const Metrics& total, const Setup& setup, const Sample& sample) {
  return std::max(
      simulated_value(total, setup.device.hardware, sample.quantity).value_or(0) / sample.measured, 1e-3);
}

double log_error(const Setup& setup, const Sample& sample, bool hold_mappings) {
  const Metrics total = simulated(setup, sample, hold_mappings);
  const bool as_power = sample.quantity == Measured::energy_j && sample.time;
  return std::log(ratio_of(total, setup, sample) / (as_power ? total.time / sample.time : 1));
}

bool affects(const Knob& knob, const Sample& sample) {
  if (knob.key.starts_with("engine.")) return bool(sample.workload->run().service);
  return (sample.communicates || !knob.of_links()) &&
         (!knob.family || sample.families[index_of(*knob.family)]);
}

}  // namespace

double error_of(const Parameters& parameters, const Sample& sample) {
  const Setup& setup = parameters.rigs[sample.rig].setup;
  return 100 * (ratio_of(simulated(setup, sample, false), setup, sample) - 1);
}

LogErrors::LogErrors(Parameters& parameters, std::span<const Sample> samples)
    : parameters_(parameters), samples_(samples), errors_(samples.size()) {
  for (const Rig& rig : parameters.rigs) reached_.emplace_back(rig.knobs.size());
}

void LogErrors::measure() {
  parameters_.apply();
  tbb::parallel_for(std::size_t{0}, samples_.size(), [&](std::size_t row) {
    errors_[row] = log_error(parameters_.rigs[samples_[row].rig].setup, samples_[row], false);
  });
}

void LogErrors::measure_slopes(Rig& rig, std::size_t knob, std::span<const std::size_t> rows, double step) {
  if (rows.empty()) return;
  const Knob& turned = rig.knobs[knob];
  const double number = *turned.number;
  const double position = turned.axis.position(number);
  if (position + step > 1 || position + step < 0) step = -step;
  const double share = Axis::position_at(parameters_.coordinate_of(turned));
  rig.turn(turned, turned.axis.value(position + step));
  tbb::parallel_for_each(rows, [&](std::size_t row) {
    const double change = log_error(rig.setup, samples_[row], true) - errors_[row];
    if (std::abs(change) > 1e-5) slopes_[row].emplace_back(knob, change / step * share * (1 - share));
  });
  rig.turn(turned, number);
}

void LogErrors::measure_slopes(double step, Survey survey) {
  slopes_.assign(samples_.size(), {});
  const auto is_free = [&](std::size_t value) { return parameters_.values[value].free; };
  tbb::parallel_for(std::size_t{0}, parameters_.rigs.size(), [&](std::size_t index) {
    Rig& rig = parameters_.rigs[index];
    for (std::size_t knob = 0; knob < rig.knobs.size(); ++knob) {
      std::vector<std::size_t>& rows = reached_[index][knob];
      if (parameters_.values[rig.knobs[knob].values.front()].held) continue;
      if (survey != Survey::all && std::ranges::none_of(rig.knobs[knob].values, is_free)) continue;
      if (survey == Survey::known_slopes) {
        measure_slopes(rig, knob, rows, step);
        continue;
      }
      rows.clear();
      for (std::size_t row = 0; row < samples_.size(); ++row) {
        if (samples_[row].rig == index && affects(rig.knobs[knob], samples_[row])) rows.push_back(row);
      }
      measure_slopes(rig, knob, rows, step);
      std::erase_if(
          rows, [&](std::size_t row) { return slopes_[row].empty() || slopes_[row].back().first != knob; });
    }
  });
}

}  // namespace tilesim
