#include "hw_models/kernel/sharing.hpp"

#include <map>
#include <numbers>

#include "hw_models/kernel/dispatch.hpp"
#include "hw_models/kernel/tile_walk.hpp"

namespace tilesim {
namespace {

// Blocks that are in step ask for a tile within this share of their pipeline's depth, on average. It is set
// against `steps`.
constexpr double kSkew = 0.2;

// The times between visits to a few tiles that are spread over the panels and along them.
class Gaps {
 public:
  Gaps(const Kernel& kernel, const Operand& operand, double running)
      : cells_(kernel), walk_(kernel, operand), blocks_(first_blocks(kernel, running)) {
    constexpr int kTiles = 8;
    const Count pieces = walk_.pieces();
    std::vector<double> visits;
    for (int sample = 0; sample < kTiles; ++sample) {
      const double lot = std::fmod(0.5 + sample * std::numbers::phi, 1);
      const GridCell cell = cells_.of(static_cast<Count>(lot * as_double(blocks_.size())));
      const Count panel_start = walk_.next(cell, 0) / pieces * pieces;
      const Count tile = panel_start + pieces * (2 * sample + 1) / (2 * Count{kTiles});
      visits.clear();
      for (const auto& [first_tile, block] : readers_near(cell)) {
        if (first_tile < panel_start || first_tile >= panel_start + pieces) continue;
        const double iteration = as_double(tile - first_tile + (tile < first_tile ? pieces : 0));
        if (iteration >= block.iterations) continue;
        const double visit = block.start + iteration;
        // Neighbours mostly come together, and counting them here shortens the sort.
        if (!visits.empty() && visits.back() == visit) {
          ++in_step;
        } else {
          visits.push_back(visit);
        }
      }
      std::ranges::sort(visits);
      tiles += visits.empty() ? 0 : 1;
      for (std::size_t i = 1; i < visits.size(); ++i) {
        const double gap = visits[i] - visits[i - 1];
        ++(gap == 0 ? in_step : out_of_step);
        if (gap > 0) ++apart[gap];
      }
    }
  }

  std::map<double, double> apart;  // how often each gap comes
  double in_step = 0;
  double out_of_step = 0;
  double tiles = 0;

 private:
  // One block's walk along a panel.
  struct Reader {
    Count first_tile;
    StartedBlock block;
  };

  // Those of the first whole slices, which stand for the rest.
  static std::vector<StartedBlock> first_blocks(const Kernel& kernel, double running) {
    constexpr double kWaves = 8;
    constexpr double kMostFollowed = 1 << 16;
    constexpr double kBlockOverhead = 3;  // in iterations
    const double slice = kernel.grid.blocks() / as_double(kernel.raster.slices);
    const double blocks =
        std::min({kernel.grid.blocks(), std::ceil(kWaves * running / slice) * slice, kMostFollowed});
    return start_blocks(kernel.grid, static_cast<Count>(running), kBlockOverhead, static_cast<Count>(blocks));
  }

  // Only the blocks of one slice share a panel, and they are neighbours in the launch order.
  const std::vector<Reader>& readers_near(const GridCell& own) {
    std::vector<Reader>& readers = by_slice_[own.slice];
    if (!readers.empty()) return readers;
    const auto add = [&](Count block) {
      const GridCell cell = cells_.of(block);
      if (cell.slice != own.slice) return false;
      readers.push_back({walk_.next(cell, 0), blocks_[static_cast<std::size_t>(block)]});
      return true;
    };
    for (Count block = own.block; block >= 0 && add(block);) --block;
    for (Count block = own.block + 1; block < std::ssize(blocks_) && add(block);) ++block;
    return readers;
  }

  GridCells cells_;
  TileWalk walk_;
  std::vector<StartedBlock> blocks_;
  std::map<Count, std::vector<Reader>> by_slice_;
};

}  // namespace

// Requests come at random, so their distances are exponential, up to about the pipeline's whole depth.
Reach Wave::within(Bytes mean_distance) const {
  constexpr double kFurthest = 6;
  const double beyond = std::exp(-kFurthest);
  Reach shares{1};
  for (std::size_t level = 0; level < caches.caches(); ++level) {
    const auto [start, end] = caches.fade(level, shared, group_copies);
    const double room = (start + end) / 2 / mean_distance;
    shares[level + 1] =
        room < kFurthest ? std::min(shares[level], (std::exp(-room) - beyond) / (1 - beyond)) : 0;
  }
  return shares;
}

Reach Wave::in_step() const {
  Bytes fetched;
  for (const Operand& operand : kernel.operands)
    fetched += operand.part == Part::loop ? operand.fetched() : Bytes{};
  const double blocks = kernel.grid.blocks();
  const double iterations = kernel.grid.iterations() / blocks;
  const double first_wave = std::min(1.0, running / blocks);
  const double apart =
      kSkew * std::min(iterations, as_double(kernel.buffers)) + kernel.drift * (1 - first_wave);
  return within(fetched * (first_wave * std::min(1.0, apart / iterations)));
}

bool Wave::drifts_apart(const Operand& operand) const {
  if (kernel.raster.slices == 0 || operand.panel != Panel::column || operand.part != Part::loop) return false;
  const Bytes furthest = operand.rereads[0].distance;
  return (kernel.grid.classes.size() > 1 || operand.slide) && operand.requested > operand.footprint * 1.01 &&
         caches.reach(furthest, furthest, shared, group_copies)[1] > 0;
}

// The bytes touched in a span of time follow from the times between reuses: a request adds to them unless its
// tile was used within the span (Denning's working set).
[[gnu::noinline]] Reach Wave::out_of_step(const Operand& operand) const {
  const Gaps gaps(kernel, operand, running);
  const double leaders = gaps.tiles + gaps.out_of_step;
  const double repeats = gaps.in_step + gaps.out_of_step;
  if (repeats == 0) return {1};
  // Each is for one iteration of the whole wave.
  const Bytes requested =
      operand.requested * (std::min(running, kernel.grid.blocks()) / kernel.grid.iterations());
  const Bytes streamed = requested * ((kernel.touched() - operand.footprint) / operand.requested);
  const Bytes each = requested / (leaders + gaps.in_step);

  Reach misses = within(each * (leaders * kSkew * as_double(kernel.buffers)));
  for (double& share : misses) share *= gaps.in_step / repeats;
  double shorter = 0;  // the sum of the gaps so far
  double longer = leaders;
  for (const auto& [gap, times] : gaps.apart) {
    const Bytes distance = each * (shorter + gap * longer) + streamed * gap;
    // Blocks do not keep exactly this pace, and one that follows another's fetches gains on it.
    const Reach reach = caches.reach(distance / 2, distance * 1.1, shared, group_copies);
    for (std::size_t level = 0; level < misses.size(); ++level)
      misses[level] += reach[level] * times / repeats;
    shorter += gap * times;
    longer -= times;
  }
  return misses;
}

}  // namespace tilesim
