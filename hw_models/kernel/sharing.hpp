// How often blocks that want the same tile find it, which takes room in a cache.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

// One kernel's blocks, `running` at a time. `shared` and `group_copies` are as in `Residency::reach`.
struct Wave {
  const Kernel& kernel;
  const Residency& caches;
  double running;
  double shared;
  double group_copies;

  // Of the requests of blocks that are in step with another, which has just fetched the tile.
  Reach in_step() const;

  // Whether an operand's readers start at different times or places, and so far apart that a cache may lose
  // a tile between two of them.
  bool drifts_apart(const Operand& operand) const;
  // Of all requests but the first for each tile of such an operand.
  Reach out_of_step(const Operand& operand) const;

 private:
  Reach within(Bytes mean_distance) const;
};

}  // namespace tilesim
