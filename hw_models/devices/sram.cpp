#include "hw_models/devices/sram.hpp"

#include <cmath>

namespace tilesim {

void scale_sram(Hardware& hardware, const Hardware& before,
                const std::function<bool(const std::string& key)>& is_given) {
  // Decoders, pipeline stages and the trip from the core do not grow with the array.
  constexpr double kArrayShareOfLatency = 0.5;
  for (MemoryLevel& level : hardware.levels) {
    const auto old = std::ranges::find(before.levels, level.name, &MemoryLevel::name);
    if (!level.on_chip() || old == before.levels.end() || !old->capacity || old->capacity == level.capacity)
      continue;
    // Wires are as long as the array's side.
    const double side = std::sqrt(level.capacity / old->capacity);
    if (!is_given(level.name + ".latency")) {
      const double slower = 1 + kArrayShareOfLatency * (side - 1);
      level.latency_cycles *= slower;
      level.fixed_latency *= slower;
    }
    if (!is_given(level.name + ".energy")) level.energy *= side;
  }
}

}  // namespace tilesim
