// The board's power and clock while it works, from readings of its sensors.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace tilesim::probe {

// Wall time in seconds, which tests replace.
using HostClock = std::function<double()>;
double host_seconds();

struct Reading {
  std::optional<double> joules;  // since the driver was loaded
  std::optional<double> clock_mhz;
  double seconds = 0;
};

// Each is 0 if the sensors did not give it.
struct Draw {
  double watts = 0, clock_mhz = 0;
};

Draw mean_draw(const std::vector<Reading>& readings);

// Runs some work, and returns what the board drew meanwhile.
using Meter = std::function<Draw(const std::function<void()>& work)>;

// Reads the sensors on a thread of its own, since a reading can take longer than the work that is queued.
Meter polling_meter(std::function<Reading()> read, HostClock clock = host_seconds);

}  // namespace tilesim::probe
