#include "hw_models/devices/distance.hpp"

#include <cmath>

namespace tilesim {

double distance_between(const Hardware& one, const Hardware& other) {
  double squares = 0;
  const auto add = [&](double ratio) {
    if (std::isnormal(ratio)) squares += std::pow(std::log2(ratio), 2);
  };
  add(as_double(one.cores) / as_double(other.cores));
  add(one.clock / other.clock);
  add(one.matrix.rate / other.matrix.rate);
  add(one.vector_rate / other.vector_rate);
  add(one.sfu_rate / other.sfu_rate);
  add(one.core.port / other.core.port);
  add(one.core.fixed_in_flight || other.core.fixed_in_flight
          ? one.in_flight() / other.in_flight()
          : one.core.in_flight_share / other.core.in_flight_share);
  // A limit that is out of the way is no further from the measurements for being higher still.
  add(std::min(2.0, one.power_limit / other.power_limit));
  for (const MemoryLevel& level : one.levels) {
    const auto same = std::ranges::find(other.levels, level.name, &MemoryLevel::name);
    if (same == other.levels.end()) continue;
    if (level.on_chip()) add(level.capacity / same->capacity);
    add(level.bandwidth(one.clock) / same->bandwidth(one.clock));
    add(level.latency(one.clock) / same->latency(one.clock));
  }
  return std::sqrt(squares);
}

bool changes_kind(std::string_view key, const Hardware& hardware) {
  const std::string_view table = key.substr(0, key.find('.'));
  const std::string_view member = key.substr(std::min(key.size(), table.size() + 1));
  if (member == "energy" || member == "idle" || member == "rate") return false;
  if (hardware.has_level(table))
    return std::ranges::count(names("capacity", "bandwidth", "latency", "technology"), member) == 0;
  return std::ranges::count(
             names("cores", "clock", "area.process", "core.port", "core.in_flight", "power.limit",
                   "power.board", "link.bandwidth", "sram.scaling", "system", "name", "source"),
             key) == 0;
}

}  // namespace tilesim
