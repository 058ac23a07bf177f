#include "hw_models/devices/power.hpp"

#include <algorithm>
#include <cmath>

#include "support/roots.hpp"
#include "support/unit_text.hpp"

namespace tilesim {

PowerModel::PowerModel(const Device& device) : hardware_(device.hardware), profile_(device.profile.power) {
  if (hardware_.power_limit <= idle()) {
    throw InputError("power.limit: {} is below the {} that {} cores draw when idle",
                     rounded_text(hardware_.power_limit), rounded_text(idle()), hardware_.cores);
  }
}

// Narrower operands reuse the same multipliers, so energy a FLOP falls with the width.
Joules PowerModel::products(Flops work, DType type) const {
  if (!hardware_.on_matrix_unit(type)) return vector(work);
  return work * profile_.matrix_energy * (as_double(bits_of(type)) / 16);
}

double PowerModel::voltage_factor(Hertz clock) const {
  const double voltage = 1 + profile_.voltage_slope * (clock / profile_.reference_clock - 1);
  return std::pow(std::max(voltage, profile_.voltage_floor), 2);
}

Hertz PowerModel::governed_clock(Switching energy, double repeats, Seconds sustained,
                                 const std::function<Seconds(Hertz)>& time_at) const {
  const Hertz top = hardware_.clock;
  const Seconds fastest = time_at(top);
  // The governor acts on a running mean of power, so a short run ends before it has caught up.
  const double settling = (sustained ? max(sustained, fastest) : fastest * repeats) / profile_.burst_time;
  const double unsettled = std::isinf(settling) ? 0 : -std::expm1(-settling) / settling;
  const Watts allowed = hardware_.power_limit * (1 + profile_.burst * unsettled) - idle();
  const auto time_to_spend = [&](double slowdown) {
    return (energy.on_chip * voltage_factor(top / slowdown) + energy.off_chip) / allowed;
  };
  if (time_to_spend(1) <= fastest) return top;

  // Time is close to linear in the clock's period, so each simulated point corrects a line and few are
  // needed.
  constexpr int kMostPoints = 6;
  constexpr double kTolerance = 3e-3;
  constexpr double kSlowest = 1e4;
  double slowdown = 1;
  Seconds time = fastest;
  Seconds slope = fastest;
  for (int point = 0;; ++point) {
    const auto slack = [&](double x) { return (time + slope * (x - slowdown)) / time_to_spend(x) - 1; };
    const double enough = std::clamp(slowdown + (time_to_spend(1) - time) / slope, 1.0, kSlowest);
    const double next = find_root(slack, 1, enough);
    if (point == kMostPoints || std::abs(next / slowdown - 1) < kTolerance) return top / next;
    const Seconds next_time = time_at(top / next);
    slope = std::max((next_time - time) / (next - slowdown), fastest * 0.05);
    slowdown = next;
    time = next_time;
  }
}

}  // namespace tilesim
