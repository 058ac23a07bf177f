// A larger SRAM is slower, and dearer to read.
#pragma once

#include <functional>

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Where an on-chip level's capacity differs from `before`, its latency and energy follow, unless `is_given`
// says that the user chose that key.
void scale_sram(Hardware& hardware, const Hardware& before,
                const std::function<bool(const std::string& key)>& is_given);

}  // namespace tilesim
