#include "hw_models/kernel/dispatch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim {
namespace {

// Neighbouring slots that have had the same blocks, and so free together.
struct SlotRun {
  double free = 0;
  std::uint32_t first = 0;
  std::uint32_t slots = 0;
  double blocks = 0;  // on each
  double iterations = 0;
};

class Dispatcher {
 public:
  Dispatcher(BlockSlots slots, double overhead) : overhead_(overhead) {
    runs_.push_back({.slots = static_cast<std::uint32_t>(slots.cores * slots.per_core)});
  }

  // Calls `take` with each run of slots that gets one of the blocks, as it was before that.
  template <class Take>
  void dispatch(Count blocks, double iterations, const Take& take) {
    while (blocks > 0) {
      SlotRun taken = runs_.front();
      if (taken.slots <= blocks) {
        std::ranges::pop_heap(runs_, kLater);
        runs_.pop_back();
      } else {
        // No other run lies between its two parts, so the rest is still the first to free.
        taken.slots = static_cast<std::uint32_t>(blocks);
        runs_.front().first += taken.slots;
        runs_.front().slots -= taken.slots;
      }
      runs_.push_back({taken.free + (iterations + overhead_), taken.first, taken.slots, taken.blocks + 1,
                       taken.iterations + iterations});
      std::ranges::push_heap(runs_, kLater);
      blocks -= taken.slots;
      take(taken);
    }
  }

  std::span<const SlotRun> runs() const { return runs_; }

 private:
  static constexpr auto kLater = [](const SlotRun& a, const SlotRun& b) {
    return a.free != b.free ? a.free > b.free : a.first > b.first;
  };

  double overhead_;
  std::vector<SlotRun> runs_;  // a heap
};

// Calls `action` with each class among the last `count` blocks, in dispatch order.
template <class Action>
void for_last_blocks(const Grid& grid, Count count, const Action& action) {
  const Count period = std::llround(grid.blocks() / as_double(grid.repeats));
  Count skip = (period - count % period) % period;
  while (count > 0) {
    for (const BlockClass& kind : grid.classes) {
      const Count skipped = std::min(skip, kind.blocks);
      skip -= skipped;
      count -= kind.blocks - skipped;
      action(BlockClass{kind.blocks - skipped, kind.iterations});
    }
  }
}

// Equal blocks go round-robin, so some cores get one more than the rest, and so do some slots of a core.
FoldedDispatch fold_even(Count blocks, double iterations, BlockSlots slots) {
  FoldedDispatch dispatch;
  const Count fuller = blocks % slots.cores;
  for (const auto& [cores, on_core] :
       {std::pair(fuller, blocks / slots.cores + 1), std::pair(slots.cores - fuller, blocks / slots.cores)}) {
    if (cores == 0 || on_core == 0) continue;
    CoreGroup& group = dispatch.emplace_back(CoreGroup{as_double(cores)});
    const Count longer = on_core % slots.per_core;
    const Count rounds = on_core / slots.per_core;
    if (longer > 0)
      group.slots.push_back({as_double(longer), as_double(rounds + 1), as_double(rounds + 1) * iterations});
    if (rounds > 0)
      group.slots.push_back(
          {as_double(slots.per_core - longer), as_double(rounds), as_double(rounds) * iterations});
  }
  return dispatch;
}

// Only the last few waves decide how uneven the end is: they are dispatched one by one, on top of an even
// share of the rest.
std::vector<SlotGroup> load_lanes(const Grid& grid, BlockSlots slots, double overhead) {
  constexpr Count kExactWaves = 5;
  const Count all_slots = slots.cores * slots.per_core;
  const Count blocks = std::llround(grid.blocks());
  const Count early = std::max<Count>(0, blocks / all_slots - kExactWaves) * all_slots;
  Dispatcher dispatcher(slots, overhead);
  double early_iterations = grid.iterations();
  for_last_blocks(grid, blocks - early, [&](const BlockClass& kind) {
    dispatcher.dispatch(kind.blocks, kind.iterations, [](const SlotRun& /*taken*/) {});
    early_iterations -= as_double(kind.blocks) * kind.iterations;
  });
  const double shared_iterations = early == 0 ? 0 : early_iterations / as_double(all_slots);
  std::vector<SlotGroup> loads(static_cast<std::size_t>(all_slots));
  for (const SlotRun& run : dispatcher.runs()) {
    std::fill_n(loads.begin() + run.first, run.slots,
                SlotGroup{1, run.blocks + as_double(early / all_slots), run.iterations + shared_iterations});
  }
  return loads;
}

// Neighbouring cores whose slots have the same work.
struct CoreRun {
  std::size_t cores = 0;
  SmallVector<SlotGroup, 4> slots;  // the longest first
  double load = 0;
};

std::vector<CoreRun> load_cores(const Grid& grid, BlockSlots slots, double overhead) {
  const std::vector<SlotGroup> loads = load_lanes(grid, slots, overhead);
  const auto length = [&](const SlotGroup& slot) { return slot.iterations + overhead * slot.blocks; };
  const auto all_cores = static_cast<std::size_t>(slots.cores);
  const auto like_the_last = [&](std::size_t core) {
    for (std::size_t slot = core; slot < loads.size(); slot += all_cores) {
      if (loads[slot].blocks != loads[slot - 1].blocks ||
          loads[slot].iterations != loads[slot - 1].iterations)
        return false;
    }
    return true;
  };
  std::vector<CoreRun> runs;
  for (std::size_t core = 0; core < all_cores && loads[core].blocks > 0; ++core) {
    if (core == 0 || !like_the_last(core)) {
      CoreRun& run = runs.emplace_back();
      for (std::size_t slot = core; slot < loads.size() && loads[slot].blocks > 0; slot += all_cores)
        run.slots.push_back(loads[slot]);
      std::ranges::sort(run.slots, std::greater{}, length);
      // A core may be held up by its longest slot or by all of them together, so both count.
      run.load = std::transform_reduce(run.slots.begin(), run.slots.end(), length(run.slots.front()),
                                       std::plus{}, length);
    }
    ++runs.back().cores;
  }
  return runs;
}

// The mean of the cores from `from` to `to` in this order, slot by slot in order of length.
CoreGroup mean_core(std::span<const CoreRun* const> runs, std::size_t from, std::size_t to) {
  CoreGroup group{as_double(to - from)};
  std::size_t end = 0;
  for (const CoreRun* run : runs) {
    const std::size_t start = std::exchange(end, end + run->cores);
    if (end <= from || start >= to) continue;
    const double cores = as_double(std::min(end, to) - std::max(start, from));
    if (group.slots.size() < run->slots.size()) group.slots.resize(run->slots.size());
    for (std::size_t i = 0; i < run->slots.size(); ++i) {
      group.slots[i].slots += cores;
      group.slots[i].blocks += run->slots[i].blocks * cores;
      group.slots[i].iterations += run->slots[i].iterations * cores;
    }
  }
  for (SlotGroup& slot : group.slots)
    slot = {slot.slots / group.cores, slot.blocks / slot.slots, slot.iterations / slot.slots};
  return group;
}

}  // namespace

std::vector<DispatchedBlock> dispatch_blocks(const Grid& grid, BlockSlots slots, double overhead) {
  std::vector<DispatchedBlock> dispatched;
  dispatched.reserve(static_cast<std::size_t>(grid.blocks()));
  Dispatcher dispatcher(slots, overhead);
  for_last_blocks(grid, std::llround(grid.blocks()), [&](const BlockClass& kind) {
    dispatcher.dispatch(kind.blocks, kind.iterations, [&](const SlotRun& taken) {
      for (std::uint32_t slot = taken.first; slot < taken.first + taken.slots; ++slot)
        dispatched.push_back({slot, kind.iterations});
    });
  });
  return dispatched;
}

std::vector<StartedBlock> start_blocks(const Grid& grid, Count slots, double overhead, Count count) {
  std::vector<StartedBlock> started;
  started.reserve(static_cast<std::size_t>(count));
  Dispatcher dispatcher({slots, 1}, overhead);
  while (std::ssize(started) < count) {
    for (const BlockClass& kind : grid.classes) {
      dispatcher.dispatch(std::min(kind.blocks, count - std::ssize(started)), kind.iterations,
                          [&](const SlotRun& taken) {
                            started.insert(started.end(), taken.slots, {taken.free, kind.iterations});
                          });
    }
  }
  return started;
}

FoldedDispatch fold_dispatch(const Grid& grid, BlockSlots slots, double overhead) {
  if (grid.classes.size() == 1)
    return fold_even(to_count(grid.blocks()), grid.classes.front().iterations, slots);

  const std::vector<CoreRun> runs = load_cores(grid, slots, overhead);
  std::vector<const CoreRun*> busiest_first;
  busiest_first.reserve(runs.size());
  std::size_t cores = 0;
  for (const CoreRun& run : runs) cores += busiest_first.emplace_back(&run)->cores;
  std::ranges::sort(busiest_first, [](const CoreRun* a, const CoreRun* b) {
    return a->load != b->load ? a->load > b->load : a < b;
  });

  // The busiest core sets the end; the others matter as rivals for memory.
  FoldedDispatch dispatch;
  const std::size_t middle = (cores + 1) / 2;
  for (const auto& [from, to] : {std::pair<std::size_t, std::size_t>(0, 1), {1, middle}, {middle, cores}}) {
    if (from < to) dispatch.push_back(mean_core(busiest_first, from, to));
  }
  return dispatch;
}

}  // namespace tilesim
