// Hardware together with its fitted parameters: all that a simulation knows of a chip.
#pragma once

#include "hw_models/devices/hardware.hpp"
#include "hw_models/devices/profile.hpp"
#include "hw_models/devices/system.hpp"

namespace tilesim {

struct Device {
  Hardware hardware;
  Profile profile;
  System system = {};
};

}  // namespace tilesim
