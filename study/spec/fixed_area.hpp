// Holds a chip's area by solving for one of its figures.
#pragma once

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Throws InputError unless more of this figure takes more area.
void require_area_cost(const Hardware& hardware, const std::string& key);

// The most of that figure that keeps the chip within `area`, as --set takes it. Throws InputError if the
// rest of the chip leaves no room.
std::string solve_for_area(Hardware hardware, const std::string& key, Area area);

}  // namespace tilesim
