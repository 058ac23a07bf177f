// What the rows of one device must be like for a calibration to mean anything.
#pragma once

#include "validate/calibration/observations.hpp"

namespace tilesim {

// Throws InputError if they are of several devices, or of several forms of one stack.
void require_one_device(const Observations& seen);

// Throws InputError if they are too few or too uniform. A `partial` fit moves chosen parameters and holds the
// rest, so it needs less.
void require_variety(const Observations& seen, bool partial);

}  // namespace tilesim
