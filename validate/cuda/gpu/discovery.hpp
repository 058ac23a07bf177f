// Finds the GPU and reads its properties.
#pragma once

#include "host/device.hpp"

namespace tilesim::probe {

// Makes the device current. Throws std::runtime_error if there is no driver or no GPU, and BadInput if there
// are GPUs but not this one.
Device open_device(int ordinal);

}  // namespace tilesim::probe
