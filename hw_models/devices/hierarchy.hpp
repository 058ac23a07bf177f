// From the figures that files give to a device that can work.
#pragma once

#include "hw_models/devices/hardware.hpp"
#include "support/document.hpp"

namespace tilesim {

// Adds a level for each table that has a `kind`.
void declare_levels(Hardware& hardware, const Document& document);

// Puts the levels in order, from the registers outwards. Throws InputError, which begins with the key at
// fault, for a device that cannot work or a figure that would do nothing.
void settle(Hardware& hardware);

}  // namespace tilesim
