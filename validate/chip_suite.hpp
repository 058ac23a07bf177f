// The few shapes that tell a chip's own values apart.
#pragma once

#include <string>

namespace tilesim {

// As a measurement file without times.
std::string chip_suite();

}  // namespace tilesim
