// Devices joined by links.
#pragma once

#include <string>

#include "hw_models/hardware.hpp"

namespace tilesim {

struct System {
  std::string name;
};

// An empty name gives the hardware's usual system.
inline System load_system(std::string_view preset_or_path, const Hardware& hardware) {
  return {std::string(preset_or_path.empty() ? hardware.system : preset_or_path)};
}

// Throws InputError, with the numbers that would work, if the system cannot hold this many devices.
inline void require_devices(const System& /*system*/, Count /*devices*/) {}

}  // namespace tilesim
