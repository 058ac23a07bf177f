// One cache with real state: which tiles it holds, in their order of use, and which are dirty.
#pragma once

#include <boost/intrusive/list.hpp>
#include <deque>

#include "hw_models/kernel/residency.hpp"
#include "sim/time.hpp"

namespace tilesim {

using TileId = std::size_t;

// Tiles are hashed over slices, each of which replaces its least recently used. Addresses load a real cache's
// slices unevenly, so these have sizes that span the fade.
class TileCache {
 public:
  struct Line : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
    TileId tile = 0;
    Bytes size;
    sim::Ticks filled = 0;  // until then its fetch is under way, and it cannot be replaced
    bool dirty = false;
  };

  // For tiles numbered below `tiles`, of at most `largest`.
  TileCache(Residency::Fade room, TileId tiles, Bytes largest);

  TileCache(TileCache&&) = default;

  // Puts a tile where it would be after `depth` other bytes. The newest must come first.
  void preload(TileId tile, Bytes size, Bytes depth);

  // A tile that is found becomes the newest.
  Line* find(TileId tile);

  // Makes room for a tile, and adds the dirty ones that had to go to `evicted`. Returns null if fetches that
  // are under way hold the room, or there is too little of it: the tile then passes by.
  Line* allocate(TileId tile, Bytes size, sim::Ticks now, std::vector<TileId>& evicted);

 private:
  struct Slice {
    boost::intrusive::list<Line> lines;  // the newest first
    Bytes room;
    Bytes used;
  };

  Slice& slice_of(TileId tile);
  Line& add_line(Slice& slice, TileId tile, Bytes size);

  std::deque<Line> pool_;
  std::vector<Line*> spare_;
  std::vector<Line*> lines_;  // by tile; the one past the last stands for other kernels' data
  std::vector<Slice> slices_;
};

}  // namespace tilesim
