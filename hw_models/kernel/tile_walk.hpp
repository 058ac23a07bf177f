// The addresses behind an operand: which of its tiles each block uses in each iteration.
#pragma once

#include "hw_models/kernel/kernel.hpp"

namespace tilesim {

// Where a block lies in its kernel's raster.
struct GridCell {
  Count block = 0;
  Count slice = 0;
  Count row = 0;  // within its slice
  Count col = 0;
  bool surplus = false;  // it helps the block before it with that one's tile
};

class GridCells {
 public:
  explicit GridCells(const Kernel& kernel);
  GridCell of(Count block) const;

 private:
  Raster raster_;
  double tiles_a_block_;  // stream-K has more blocks than tiles
};

class TileWalk {
 public:
  TileWalk(const Kernel& kernel, const Operand& operand);

  // They are equal, and together they make up the footprint.
  Count tiles() const { return panels_ * pieces_; }
  Count pieces() const { return pieces_; }
  // A `declared` operand has no addresses of its own, so its tiles follow from the order of the calls.
  Count next(const GridCell& cell, Count iteration);

 private:
  Count next_declared();

  Panel panel_;
  Raster raster_;
  Count multicast_;
  Count panels_ = 1;
  Count pieces_ = 1;  // of a panel
  double slide_ = 0;  // in pieces

  // A declared operand is passed over window by window, each as often as its rereads say.
  double window_ = 1;  // in tiles
  double passes_ = 1;
  double fetches_a_visit_ = 1;
  Count visits_ = 0;
};

}  // namespace tilesim
