// The memory of the computer that tilesim runs on.
#pragma once

#include "support/units.hpp"

namespace tilesim {

// The most that this process can take: the least of the machine's memory, its container's, and its own
// limits.
Bytes host_memory();

}  // namespace tilesim
