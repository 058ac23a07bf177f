#include "workloads/lowering/dealing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim {
namespace {

class Dealer {
 public:
  Dealer(Lanes lanes, double overhead)
      : overhead_(overhead), free_(static_cast<std::size_t>(lanes.cores * lanes.per_core)) {
    for (std::uint32_t lane = 0; lane < free_.size(); ++lane) free_[lane] = {0, lane};
  }

  std::uint32_t deal(double steps) {
    std::ranges::pop_heap(free_, std::greater{});
    free_.back().first += steps + overhead_;
    const std::uint32_t lane = free_.back().second;
    std::ranges::push_heap(free_, std::greater{});
    return lane;
  }

 private:
  double overhead_;
  std::vector<std::pair<double, std::uint32_t>> free_;  // when each lane frees, as a heap
};

// Calls `action` with the steps of each of the last `count` blocks, in dispatch order.
template <class Action>
void for_last_blocks(const Grid& grid, Count count, const Action& action) {
  const Count period = std::llround(grid.blocks() / product(grid.repeats));
  Count skip = (period - count % period) % period;
  while (count > 0) {
    for (const BlockClass& kind : grid.classes) {
      const Count skipped = std::min(skip, kind.blocks);
      skip -= skipped;
      for (Count block = skipped; block < kind.blocks; ++block, --count) action(kind.steps);
    }
  }
}

// Equal blocks go round-robin, so some cores get one more than the rest, and so do some lanes of a core.
FoldedDeal fold_even(Count blocks, double steps, Lanes lanes) {
  FoldedDeal deal;
  const Count fuller = blocks % lanes.cores;
  for (const auto& [cores, on_core] :
       {std::pair(fuller, blocks / lanes.cores + 1), std::pair(lanes.cores - fuller, blocks / lanes.cores)}) {
    if (cores == 0 || on_core == 0) continue;
    CoreGroup& group = deal.emplace_back(CoreGroup{product(cores)});
    const Count longer = on_core % lanes.per_core;
    const Count rounds = on_core / lanes.per_core;
    if (longer > 0)
      group.lanes.push_back({product(longer), product(rounds + 1), product(rounds + 1) * steps});
    if (rounds > 0)
      group.lanes.push_back({product(lanes.per_core - longer), product(rounds), product(rounds) * steps});
  }
  return deal;
}

// Only the last few waves decide how uneven the end is: they are dealt one by one, on top of an even share of
// the rest.
std::vector<LaneGroup> load_lanes(const Grid& grid, Lanes lanes, double overhead) {
  constexpr Count kExactWaves = 5;
  const Count all_lanes = lanes.cores * lanes.per_core;
  const Count blocks = std::llround(grid.blocks());
  const Count early = std::max<Count>(0, blocks / all_lanes - kExactWaves) * all_lanes;
  std::vector<LaneGroup> loads(static_cast<std::size_t>(all_lanes), {1, 0, 0});
  Dealer dealer(lanes, overhead);
  double early_steps = grid.steps();
  for_last_blocks(grid, blocks - early, [&](double steps) {
    LaneGroup& load = loads[dealer.deal(steps)];
    load.blocks += 1;
    load.steps += steps;
    early_steps -= steps;
  });
  if (early == 0) return loads;
  for (LaneGroup& load : loads) {
    load.blocks += product(early / all_lanes);
    load.steps += early_steps / product(all_lanes);
  }
  return loads;
}

// The mean of some cores, lane by lane in order of length.
CoreGroup mean_core(std::span<const SmallVector<LaneGroup, 4>> cores) {
  CoreGroup group{product(cores.size())};
  for (const auto& core : cores) {
    group.lanes.resize(std::max(group.lanes.size(), core.size()));
    for (std::size_t i = 0; i < core.size(); ++i) {
      group.lanes[i].lanes += 1;
      group.lanes[i].blocks += core[i].blocks;
      group.lanes[i].steps += core[i].steps;
    }
  }
  for (LaneGroup& lane : group.lanes)
    lane = {lane.lanes / group.cores, lane.blocks / lane.lanes, lane.steps / lane.lanes};
  return group;
}

}  // namespace

std::vector<DealtBlock> deal_blocks(const Grid& grid, Lanes lanes, double overhead) {
  std::vector<DealtBlock> dealt;
  dealt.reserve(static_cast<std::size_t>(grid.blocks()));
  Dealer dealer(lanes, overhead);
  for_last_blocks(grid, std::llround(grid.blocks()), [&](double steps) {
    dealt.push_back({dealer.deal(steps), steps});
  });
  return dealt;
}

FoldedDeal fold_deal(const Grid& grid, Lanes lanes, double overhead) {
  if (grid.classes.size() == 1) return fold_even(to_count(grid.blocks()), grid.classes.front().steps, lanes);

  const std::vector<LaneGroup> loads = load_lanes(grid, lanes, overhead);
  const auto length = [&](const LaneGroup& lane) { return lane.steps + overhead * lane.blocks; };
  std::vector<SmallVector<LaneGroup, 4>> cores(
      static_cast<std::size_t>(std::min(product(lanes.cores), grid.blocks())));
  for (std::size_t lane = 0; lane < loads.size(); ++lane) {
    if (loads[lane].blocks > 0) cores[lane % static_cast<std::size_t>(lanes.cores)].push_back(loads[lane]);
  }
  for (auto& core : cores) std::ranges::sort(core, std::greater{}, length);
  // A core may be held up by its longest lane or by all of them together, so both count.
  std::ranges::sort(cores, std::greater{}, [&](const auto& core) {
    return std::transform_reduce(core.begin(), core.end(), length(core.front()), std::plus{}, length);
  });

  // The busiest core sets the end; the others matter as rivals for memory.
  FoldedDeal deal;
  const std::size_t middle = (cores.size() + 1) / 2;
  for (const auto& [from, to] :
       {std::pair<std::size_t, std::size_t>(0, 1), {1, middle}, {middle, cores.size()}}) {
    if (from < to) deal.push_back(mean_core(std::span(cores).subspan(from, to - from)));
  }
  return deal;
}

}  // namespace tilesim
