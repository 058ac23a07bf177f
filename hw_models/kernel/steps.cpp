// The `steps` level, the reference for the other two. A core's port and pipes each serve one task at a time,
// and the software pipeline is nothing but edges: for data, and for the reuse of buffers.
#include <cmath>

#include "hw_models/kernel/lowering.hpp"

#include "sim/cancellation.hpp"

namespace tilesim {
namespace {

using sim::kNone;
using sim::TaskId;

// What lies behind the first cache, and the bytes in flight, are for the tiles' memory to decide.
BlockCost up_to_first_cache(BlockCost cost) {
  for (Demand* part : {&cost.prologue, &cost.iteration, &cost.epilogue})
    part->shared = {part->shared.front()};
  cost.iteration.port = cost.port_alone;
  cost.load_latency = cost.idle_latency -= cost.far_latency;
  return cost;
}

class StepGraph {
 public:
  StepGraph(const BlockCost& cost, BlockSlots slots, std::size_t tasks, TileMemory* memory)
      : cost_(memory != nullptr ? up_to_first_cache(cost) : cost),
        memory_(memory),
        cores_(static_cast<std::uint32_t>(slots.cores)),
        slots_(cores_ * static_cast<std::size_t>(slots.per_core),
               Slot{.readers = std::vector<TaskId>(static_cast<std::size_t>(cost.buffers), kNone)}) {
    constexpr std::size_t kMostDependencies = 3;  // for each task, on average
    graph_.reserve(tasks, kMostDependencies * tasks);
    graph_.network().add_resource(1, kMaxSharedLevels + cost.mesh.links());
    for (std::uint32_t unit = 0; unit < kUnits * cores_; ++unit) graph_.add_slot();
    for (std::uint32_t core = 0; core < (cost.mesh ? cores_ : 1); ++core)
      routes_.push_back(
          {{route(cost_.prologue, core), route(cost_.iteration, core), route(cost_.epilogue, core)}});
    start_ = graph_.add_task({"start", 0, sim::to_ticks(cost.kernel_latency)});
  }

  void add_block(const DispatchedBlock& block) {
    Slot& slot = slots_[block.slot];
    core_ = block.slot % cores_;
    iteration_number_ = 0;
    if (memory_ != nullptr) memory_->add_block(block);
    // A class's mean need not be whole, so the slot carries the fraction to its next block.
    const double iterations = std::max(1.0, std::round(block.iterations + slot.owed));
    slot.owed += block.iterations - iterations;

    const TaskId admitted = cost_.persistent || slot.store == kNone ? start_ : slot.store;
    TaskId prologue = kNone;
    if (cost_.prologue.port) {
      prologue = transfer(Part::prologue, cost_.prologue, latency(slot), {admitted, slot.next_buffer()});
    }
    TaskId accumulators_free = slot.store;
    if (cost_.overlaps_epilogue && slot.matrix != kNone) {
      accumulators_free =
          compute("handoff", kMatrix, {}, cost_.handoff_latency, {slot.matrix, slot.earlier_store});
    }
    add_iteration(slot, admitted, prologue, accumulators_free);
    for (auto iteration = static_cast<Count>(iterations); iteration > 1; --iteration)
      add_iteration(slot, admitted, kNone, kNone);

    const TaskId finished = compute("epilogue", kVector, cost_.epilogue.vector, cost_.epilogue_latency,
                                    {slot.vector, slot.store});
    slot.earlier_store = slot.store;
    slot.store = cost_.epilogue.port ? transfer(Part::epilogue, cost_.epilogue, {}, {finished}) : finished;
  }

  // The engine readies tasks in the order of their edges. All cores fill their first buffer, then their
  // second.
  sim::TaskGraph finish() {
    std::ranges::sort(first_loads_);
    for (const auto& [buffer, load] : first_loads_) graph_.add_dependency(start_, load);
    return std::move(graph_);
  }

 private:
  enum Unit : std::uint32_t { kPort, kMatrix, kVector, kUnits };

  struct Slot {
    std::vector<TaskId> readers;  // of each buffer, the task that last read it
    std::size_t iterations = 0;
    double owed = 0;
    TaskId matrix = kNone;
    TaskId vector = kNone;
    TaskId earlier_vector = kNone;
    TaskId store = kNone;
    TaskId earlier_store = kNone;

    TaskId& next_buffer() { return readers[iterations % readers.size()]; }
  };

  // Work is counted in seconds of the port, which also caps it.
  sim::RouteId route(const Demand& demand, std::uint32_t core) {
    if (!demand.port) return kNone;
    std::vector<sim::Usage> usages;
    for (sim::ResourceId level = 0; level < kMaxSharedLevels; ++level)
      usages.push_back({level, demand.shared[level] / demand.port});
    cost_.mesh.add_route(core, usages.front().amount * cost_.link_time, kMaxSharedLevels, usages);
    return graph_.network().add_route(usages, 1);
  }

  Seconds latency(Slot& slot) const {
    const bool first_burst = slot.store == kNone && slot.next_buffer() == kNone;
    return first_burst ? cost_.idle_latency : cost_.load_latency;
  }

  TaskId transfer(Part part, const Demand& demand, Seconds latency, std::initializer_list<TaskId> after) {
    constexpr EnumArray<Part, const char*> kNames{{"prologue", "load", "store"}};
    const sim::RouteId along = routes_[cost_.mesh ? core_ : 0][part];
    const TaskId task = graph_.add_task(
        {kNames[part], core_, sim::to_ticks(latency), kUnits * core_ + kPort, along, demand.port.value},
        after);
    if (memory_ != nullptr) memory_->add_transfer(task, part, part == Part::loop ? iteration_number_++ : 0);
    return task;
  }

  TaskId compute(const char* name, Unit unit, Seconds time, Seconds latency,
                 std::initializer_list<TaskId> after) {
    return graph_.add_task(
        {name, core_, sim::to_ticks(latency), time ? kUnits * core_ + unit : kNone, kNone, time.value},
        after);
  }

  void add_iteration(Slot& slot, TaskId admitted, TaskId prologue, TaskId accumulators_free) {
    const bool first = admitted == start_ && slot.next_buffer() == kNone;
    const TaskId load =
        transfer(Part::loop, cost_.iteration, latency(slot), {first ? kNone : admitted, slot.next_buffer()});
    if (first) first_loads_.emplace_back(slot.iterations, load);
    const TaskId softmax_done = cost_.overlaps_vector ? slot.earlier_vector : slot.vector;
    TaskId last = kNone;
    if (cost_.iteration.matrix) {
      last = slot.next_buffer() = slot.matrix =
          compute("mma", kMatrix, cost_.iteration.matrix, cost_.step_latency,
                  {load, prologue, accumulators_free, slot.matrix, softmax_done});
      if (cost_.iteration.vector)
        last = compute("vector", kVector, cost_.iteration.vector, {}, {last, slot.vector});
    } else {
      last = slot.next_buffer() = compute("vector", kVector, cost_.iteration.vector, cost_.step_latency,
                                          {load, prologue, accumulators_free, slot.vector});
    }
    slot.earlier_vector = std::exchange(slot.vector, last);
    ++slot.iterations;
  }

  BlockCost cost_;
  TileMemory* memory_;
  std::uint32_t cores_;
  std::uint32_t core_ = 0;  // of the block being added
  Count iteration_number_ = 0;
  std::vector<Slot> slots_;
  std::vector<std::pair<std::size_t, TaskId>> first_loads_;
  sim::TaskGraph graph_;
  std::vector<EnumArray<Part, sim::RouteId>> routes_;  // of each core on a mesh, or else of all
  TaskId start_;
};

}  // namespace

double tasks_at_steps(const BlockCost& cost, double blocks, double iterations) {
  const int in_step = cost.iteration.matrix && cost.iteration.vector ? 3 : 2;
  const int around_loop =
      1 + int{bool(cost.prologue.port)} + int{cost.overlaps_epilogue} + int{bool(cost.epilogue.port)};
  return 1 + in_step * iterations + around_loop * blocks;
}

sim::TaskGraph lower_steps(const BlockCost& cost, std::span<const DispatchedBlock> blocks, BlockSlots slots,
                           TileMemory* memory) {
  double iterations = 0;
  for (const DispatchedBlock& block : blocks) iterations += std::max(1.0, std::ceil(block.iterations));
  StepGraph graph(cost, slots,
                  static_cast<std::size_t>(tasks_at_steps(cost, as_double(blocks.size()), iterations)),
                  memory);
  for (const DispatchedBlock& block : blocks) {
    sim::CancellationScope::check();
    graph.add_block(block);
  }
  return graph.finish();
}

}  // namespace tilesim
