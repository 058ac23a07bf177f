// Whether a chip could be built and powered, and roughly what it would cost. docs/explanation/chip-costs.md
// has the sources.
#pragma once

#include "hw_models/devices/device.hpp"

namespace tilesim {

// The fewest stacks or channels that give main memory its bandwidth and its capacity. None if that is SRAM.
Count memory_parts(const Hardware& hardware);

// A sentence for each physical limit that it breaks.
std::vector<std::string> broken_limits(const Device& device);

struct CostPart {
  std::string_view name;
  double dollars;
};

// To make one device, with no margin and no cost of design.
std::array<CostPart, 3> cost_parts(const Hardware& hardware);
double cost_of(const Hardware& hardware);

}  // namespace tilesim
