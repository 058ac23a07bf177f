// The parts of `steps` that hold state: a cache of tiles, and the order in which a grid walks through them.
#include <list>
#include <random>
#include <set>

#include "catch.hpp"
#include "hw_models/kernel/tile_cache.hpp"
#include "hw_models/kernel/tile_walk.hpp"

using namespace tilesim;

TEST_CASE("a cache of one slice is a plain LRU, and evicts what was written") {
  constexpr std::size_t kRoom = 12;
  TileCache cache({Bytes{kRoom}, Bytes{kRoom}}, 40, Bytes{1});
  std::list<TileId> order;
  std::set<TileId> dirty;
  std::mt19937 random(1);
  for (int access = 0; access < 5000; ++access) {
    const TileId tile = random() % 40;
    const bool held = order.remove(tile) > 0;
    order.push_front(tile);
    std::vector<TileId> expected;
    if (order.size() > kRoom) {
      if (dirty.erase(order.back()) > 0) expected.push_back(order.back());
      order.pop_back();
    }
    TileCache::Line* line = cache.find(tile);
    REQUIRE((line != nullptr) == held);
    std::vector<TileId> evicted;
    if (line == nullptr) line = cache.allocate(tile, Bytes{1}, 0, evicted);
    REQUIRE(evicted == expected);
    if (random() % 3 == 0) line->dirty = dirty.insert(tile).first != dirty.end();
  }
}

TEST_CASE("a fetch that is under way holds its room") {
  TileCache cache({Bytes{2}, Bytes{2}}, 4, Bytes{1});
  std::vector<TileId> evicted;
  for (const TileId tile : {0, 1}) cache.allocate(tile, Bytes{1}, 0, evicted)->filled = 100;
  CHECK(cache.allocate(2, Bytes{1}, 99, evicted) == nullptr);
  CHECK(cache.allocate(2, Bytes{1}, 100, evicted) != nullptr);
  CHECK(cache.find(0) == nullptr);
  CHECK(cache.allocate(3, Bytes{3}, 100, evicted) == nullptr);
}

TEST_CASE("a loop hits less and less as it grows through the fade") {
  for (const auto& [tiles, hits] : {std::pair(7500, 1.0), {9000, 0.75}, {10000, 0.5}, {12500, 0.0}}) {
    TileCache cache({Bytes{8000}, Bytes{12000}}, tiles, Bytes{1});
    std::vector<TileId> evicted;
    double found = 0;
    for (int access = 0; access < 2 * tiles; ++access)
      cache.find(access % tiles) != nullptr ? void(++found)
                                            : void(cache.allocate(access % tiles, Bytes{1}, 0, evicted));
    CHECK(found / tiles == Approx(hits).margin(0.07));
  }
}

TEST_CASE("a raster visits each tile once, band by band") {
  Kernel kernel{.grid = {{{2 * 5 * 3, 1}}}, .raster = {2, 5, 3, 2}};
  std::vector<std::array<Count, 3>> expected;
  for (Count slice = 0; slice < 2; ++slice) {
    for (Count top = 0; top < 5; top += 2) {
      for (Count col = 0; col < 3; ++col) {
        for (Count row = top; row < std::min<Count>(top + 2, 5); ++row) expected.push_back({slice, row, col});
      }
    }
  }
  for (Count block = 0; block < 30; ++block) {
    const GridCell cell = GridCells(kernel).of(block);
    CHECK(std::array{cell.slice, cell.row, cell.col} == expected[block]);
  }
}
