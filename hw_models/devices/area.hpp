// Silicon area, so that no resource is free. It is linear in each, and rough: see
// docs/explanation/chip-costs.md.
#pragma once

#include <string>
#include <vector>

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

struct AreaPart {
  std::string name;  // "matrix", "l2.capacity"
  Area area;
};

std::vector<AreaPart> area_parts(const Hardware& hardware);
Area area_of(const Hardware& hardware);

// Gives each density that is still unset the usual value for the hardware's process.
void fill_in_densities(Hardware& hardware);

// Sets `area.core` and `area.other` so that the parts add up to the die. Returns the factor, at most 1, by
// which the densities had to shrink for that.
double anchor_area(Hardware& hardware, Area die);

}  // namespace tilesim
