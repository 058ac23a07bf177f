// The `folded` and `blocks` levels. A task draws on all its resources at once, and is capped by its pipeline.
#include <algorithm>

#include "hw_models/kernel/lowering.hpp"

namespace tilesim {
namespace {

// Every resource has one second to give each second. The shared levels come first, then three for each core.
class FluidGraph {
 public:
  // Where each core is a real one, the links of its `mesh` come last.
  FluidGraph(sim::TaskGraph& graph, const BlockCost& cost, std::size_t cores, MeshShape mesh = {})
      : cost_(cost),
        graph_(graph),
        mesh_(mesh),
        first_link_(static_cast<sim::ResourceId>(kMaxSharedLevels + kPerCore * cores)) {
    graph_.network().add_resource(1, first_link_ + mesh.links());
  }

  // `slots` slots on each of `cores` cores, of which the graph has the one numbered `core`.
  struct Place {
    std::uint32_t core;
    double cores;
    double slots;
    double busy_slots;  // in all, on that core
  };

  // A core's slots take turns at its port and pipes, so it waits for one first load and one last iteration
  // however many slots it has. Each slot brings its share of those to its head and tail, and the rest to its
  // body.
  sim::TaskId head(const Place& place) {
    return add("first load", place, first_load(place), cost_.kernel_latency + cost_.idle_latency, {},
               sim::kNone);
  }
  Demand first_load(const Place& place) const {
    return (cost_.prologue + cost_.iteration).transfer() * (1 / place.busy_slots);
  }
  Demand last_work(const Place& place) const {
    return cost_.iteration.compute() * (1 / place.busy_slots) + cost_.epilogue;
  }

  sim::TaskId body(const Place& place, const Demand& demand, Seconds at_least, sim::TaskId after) {
    return add("loop", place, demand, {}, at_least, after);
  }

  void tail(const Place& place, sim::TaskId after) {
    const Seconds arithmetic = cost_.last_iteration() + cost_.epilogue_latency + cost_.epilogue.vector;
    add("last epilogue", place, cost_.epilogue.transfer(), arithmetic, {}, after);
  }

 private:
  static constexpr std::size_t kPerCore = 3;

  sim::TaskId add(const char* name, const Place& place, const Demand& demand, Seconds latency,
                  Seconds at_least, sim::TaskId after) {
    const Seconds alone = std::max(at_least, demand.busiest(1));
    if (alone < Seconds{1 / sim::kTicksPerSecond})
      return graph_.add_task({name, place.core, sim::to_ticks(latency)}, {after});
    const double scale = place.slots / alone.value;
    const auto share = [&](Seconds time) { return std::max(0.0, time.value * scale); };
    const auto first = static_cast<sim::ResourceId>(kMaxSharedLevels + kPerCore * place.core);
    std::array<sim::Usage, kPerCore + kMaxSharedLevels> usages{
        {{first, share(demand.port)}, {first + 1, share(demand.matrix)}, {first + 2, share(demand.vector)}}};
    for (sim::ResourceId level = 0; level < kMaxSharedLevels; ++level) {
      usages[kPerCore + level] = {level, share(demand.shared[level]) * place.cores};
    }
    const sim::RouteId route =
        mesh_ ? route_over_mesh(usages, place.core) : graph_.network().add_route(usages, 1);
    return graph_.add_task({name, place.core, sim::to_ticks(latency), sim::kNone, route, alone.value},
                           {after});
  }

  [[gnu::noinline]] sim::RouteId route_over_mesh(std::span<const sim::Usage> others, std::uint32_t core) {
    std::vector<sim::Usage> usages(others.begin(), others.end());
    mesh_.add_route(core, others[kPerCore].amount * cost_.link_time, first_link_, usages);
    return graph_.network().add_route(usages, 1);
  }

  const BlockCost& cost_;
  sim::TaskGraph& graph_;
  MeshShape mesh_;
  sim::ResourceId first_link_;
};

}  // namespace

[[gnu::flatten]] sim::TaskGraph lower_folded(const BlockCost& cost, const FoldedDispatch& dispatch) {
  sim::TaskGraph tasks;
  FluidGraph graph(tasks, cost, dispatch.size());
  for (std::uint32_t core = 0; core < dispatch.size(); ++core) {
    double busy_slots = 0;
    for (const SlotGroup& slot : dispatch[core].slots) busy_slots += slot.slots;
    for (const SlotGroup& slot : dispatch[core].slots) {
      const FluidGraph::Place place{core, dispatch[core].cores, slot.slots, busy_slots};
      const Demand rest =
          cost.demand(slot.blocks, slot.iterations) - graph.first_load(place) - graph.last_work(place);
      sim::TaskId last = graph.head(place);
      // The body is cut wherever other cores run out of work and leave it more of the memory.
      for (double done = 0; done < slot.iterations;) {
        double sharers = 0;
        double until = slot.iterations;
        for (const CoreGroup& other : dispatch) {
          const double end = other.slots.front().iterations;
          if (end <= done) continue;
          sharers += other.cores;
          until = std::min(until, end);
        }
        const double part = (until - done) / slot.iterations;
        done = until;
        const Path alone =
            cost.pipeline(slot.iterations / slot.blocks, sharers).body(slot.blocks, cost.load_latency);
        last = graph.body(place, rest * part, alone.time * part, last);
      }
      graph.tail(place, last);
    }
  }
  return tasks;
}

sim::TaskGraph lower_blocks(const BlockCost& cost, std::span<const DispatchedBlock> blocks,
                            BlockSlots slots) {
  struct Slot {
    double iterations = 0;
    double done = 0;
    std::size_t blocks_left = 0;
    sim::TaskId last = sim::kNone;
  };
  const auto cores = static_cast<std::uint32_t>(slots.cores);
  std::vector<Slot> state(cores * static_cast<std::size_t>(slots.per_core));
  std::vector<double> busy_slots(cores);
  std::vector<double> ends(cores);
  for (const DispatchedBlock& block : blocks) {
    Slot& slot = state[block.slot];
    if (slot.blocks_left++ == 0) busy_slots[block.slot % cores] += 1;
    slot.iterations += block.iterations;
    ends[block.slot % cores] = std::max(ends[block.slot % cores], slot.iterations);
  }
  std::ranges::sort(ends);
  const auto sharers_at = [&](double done) {
    return std::max(1.0, as_double(ends.end() - std::ranges::upper_bound(ends, done)));
  };

  sim::TaskGraph tasks;
  tasks.reserve(blocks.size() + 2 * state.size(), blocks.size() + state.size());
  FluidGraph graph(tasks, cost, cores, cost.mesh);
  for (const DispatchedBlock& block : blocks) {
    Slot& slot = state[block.slot];
    const FluidGraph::Place place{block.slot % cores, 1, 1, busy_slots[block.slot % cores]};
    const double sharers =
        (sharers_at(slot.done + block.iterations / 4) + sharers_at(slot.done + block.iterations * 3 / 4)) / 2;
    slot.done += block.iterations;

    // A task runs from one block's last iteration to the next one's, so it holds the earlier block's
    // epilogue.
    Demand demand = cost.demand(1, block.iterations);
    const Pipeline pipeline = cost.pipeline(block.iterations, sharers);
    Seconds at_least = pipeline.period(cost.load_latency).time;
    if (slot.last == sim::kNone) {
      slot.last = graph.head(place);
      demand = demand - graph.first_load(place) - graph.last_work(place);
      at_least = pipeline.body(1, cost.load_latency).time;
    }
    slot.last = graph.body(place, demand, at_least, slot.last);
    if (--slot.blocks_left == 0) graph.tail(place, slot.last);
  }
  return tasks;
}

}  // namespace tilesim
