// How an operator is cut into blocks.
#pragma once

#include <optional>

#include "support/fields.hpp"

namespace tilesim {

// As a pin, 0 leaves a figure to be chosen. As a result, 0 means that the kernel has no such figure.
struct Mapping {
  Count tile_m = 0;
  Count tile_n = 0;
  Count tile_k = 0;
  Count stages = 0;
  Count split = 0;
  Count cluster = 0;
  Count raster = 0;
  std::optional<bool> stream_k = std::nullopt;

  // These are always chosen, never pinned.
  Count resident = 0;  // the most blocks that it puts on a core; 0 for as many as fit
  Count block_m = 0;   // the library's own tile, where that does not fit and a block covers it tile by tile
  Count block_n = 0;

  friend bool operator==(const Mapping&, const Mapping&) = default;
};

Fields fields_of(Mapping& mapping);

// "128x256x64, 3 stages, split 2"
std::string describe(const Mapping& mapping);

}  // namespace tilesim
