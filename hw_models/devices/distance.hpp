// How unlike each other two chips are.
#pragma once

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// In doublings: the root of the sum of squares over the counts, rates, capacities and latencies that a
// kernel's time depends on.
double distance_between(const Hardware& one, const Hardware& other);

// Whether a change to this key of the hardware could move a kernel's time in a way that the distance misses.
bool changes_kind(std::string_view key, const Hardware& hardware);

}  // namespace tilesim
