#include "hw_models/devices/power.hpp"

#include <algorithm>
#include <cmath>

#include "support/roots.hpp"
#include "support/unit_text.hpp"

namespace tilesim {

SmallVector<IdlePart, 12> idle_parts(const Hardware& hardware) {
  const IdlePower& idle = hardware.idle;
  const double cores = as_double(hardware.cores);
  SmallVector<IdlePart, 12> parts{
      {"matrix", idle.matrix * hardware.matrix.rate * cores},
      {"vector", idle.vector * (hardware.vector_rate + hardware.sfu_rate) * cores},
      {"core", idle.core * cores}};
  for (const MemoryLevel& level : hardware.levels) {
    // Tensor memory is built as SMEM is.
    const Bytes cells =
        level.capacity + (&level == &hardware.smem() ? hardware.matrix.tensor_memory : Bytes{});
    if (level.on_chip())
      parts.push_back({level.name, level.idle * cells * (level.scope == Scope::core ? cores : 1)});
  }
  parts.push_back({"board", idle.board});
  return parts;
}

PowerModel::PowerModel(const Device& device)
    : hardware_(device.hardware), profile_(device.profile.power), chip_idle_(hardware_.idle.board * -1) {
  for (const IdlePart& part : idle_parts(hardware_)) chip_idle_ += part.power;
}

double PowerModel::voltage(Hertz clock) const {
  return std::max(1 + profile_.voltage_slope * (clock / profile_.reference_clock - 1),
                  profile_.voltage_floor);
}

// Clock trees switch, and so go with the clock and the square of the voltage. Leakage goes with its cube.
Watts PowerModel::idle(Hertz clock) const {
  constexpr double kClockTrees = 1.0 / 3;
  const double volts = voltage(clock);
  const double share = kClockTrees * (clock / profile_.reference_clock) + (1 - kClockTrees) * volts;
  return hardware_.idle.board + chip_idle_ * (share * volts * volts);
}

bool PowerModel::starves(Hertz clock) const {
  return clock < hardware_.clock && voltage(clock) <= voltage({});
}

Hertz PowerModel::governed_clock(Switching energy, Duty duty, const std::function<Seconds(Hertz)>& time_at,
                                 Hertz step) const {
  if (hardware_.power_limit <= idle({})) {
    throw InputError(
        "power.limit: {} is below the {} that this device draws when idle; raise it, or see the parts in 'hw "
        "show'",
        rounded_text(hardware_.power_limit), rounded_text(idle({})));
  }
  const Hertz top = hardware_.clock;
  const Seconds fastest = time_at(top);
  // The governor acts on a running mean of power, so a short run ends before it has caught up.
  const double settling =
      (duty.sustained ? max(duty.sustained, fastest) : fastest * duty.repeats) / profile_.burst_time;
  const double unsettled = std::isinf(settling) ? 0 : -std::expm1(-settling) / settling;
  const Watts allowed = hardware_.power_limit * (1 + profile_.burst * unsettled);
  const auto spare = [&](double slowdown, Seconds time) {
    const double volts = voltage(top / slowdown);
    return 1 - (idle(top / slowdown) + (energy.on_chip * (volts * volts) + energy.off_chip) / time) / allowed;
  };
  if (spare(1, fastest) >= 0) return top;

  // Time is close to linear in the clock's period, so each simulated point corrects a line and few are
  // needed.
  constexpr int kMostTries = 8;
  constexpr double kTolerance = 3e-3;
  constexpr double kSlowest = 1e4;
  double slowdown = 1;
  Seconds time = fastest;
  Seconds slope = fastest;
  for (int point = 0;; ++point) {
    const auto spare_on_line = [&](double x) {
      return spare(x, max(time + slope * (x - slowdown), fastest));
    };
    double enough = 2;
    while (enough < kSlowest && spare_on_line(enough) < 0) enough *= 2;
    double next = find_root(spare_on_line, enough / 2, enough);
    if (step && top / next > step * 10) next = top / (top - step * std::round((top - top / next) / step));
    if (point == kMostTries || std::abs(next / slowdown - 1) < kTolerance) return top / next;
    const Seconds next_time = time_at(top / next);
    slope = std::max((next_time - time) / (next - slowdown), fastest * 0.05);
    slowdown = next;
    time = next_time;
  }
}

}  // namespace tilesim
