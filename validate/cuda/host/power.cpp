#include "host/power.hpp"

#include <chrono>
#include <thread>

namespace tilesim::probe {

double host_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The energy counter moves only every 10 to 100 ms, so it is up to date only at the moments when it changes.
Draw mean_draw(const std::vector<Reading>& readings) {
  std::vector<Reading> changes;
  std::optional<double> last;
  double clock_sum = 0, clocks = 0;
  for (const Reading& reading : readings) {
    if (reading.joules && last && *reading.joules != *last) changes.push_back(reading);
    if (reading.joules) last = reading.joules;
    clock_sum += reading.clock_mhz.value_or(0);
    clocks += reading.clock_mhz ? 1 : 0;
  }
  Draw draw{0, clocks > 0 ? clock_sum / clocks : 0};
  if (changes.size() >= 2) {
    draw.watts = (*changes.back().joules - *changes.front().joules) /
                 (changes.back().seconds - changes.front().seconds);
  }
  return draw;
}

Meter polling_meter(std::function<Reading()> read, HostClock clock) {
  return [read = std::move(read), clock = std::move(clock)](const std::function<void()>& work) {
    std::vector<Reading> readings;
    {
      const std::jthread poller([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          readings.push_back(read());
          readings.back().seconds = clock();
          std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
      });
      work();
    }
    return mean_draw(readings);
  };
}

}  // namespace tilesim::probe
