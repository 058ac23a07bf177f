// Whether a workload fits its device, and how much more would.
#include "workloads/files/workload_file.hpp"
#include "workloads/run/training_step.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {
namespace {

Workspace workspace_of(const Run& run, const Stack& stack) {
  return [&](const Operator& op) { return expand(op, stack, run.conditions.caller).workspace; };
}

// The fullest level decides, so each level's load is scaled to main memory's size.
Bytes needed_by(const Holdings& held, const Hardware& hardware) {
  Bytes most;
  for (std::size_t index = 0; const MemoryLevel& level : hardware.shared_levels())
    most = std::max(most, held[index++].total() * (hardware.main_memory().capacity / level.capacity));
  return most;
}

}  // namespace

Bytes reserve_of(const Run& run, const Hardware& hardware, const Stack& stack) {
  if (run.conditions.memory_reserve) return *run.conditions.memory_reserve;
  const Serving& engine = stack.serving;
  Bytes reserve = engine.runtime_memory;
  if (run.conditions.launch == LaunchMode::graph) reserve += engine.graph_memory;
  if (run.devices > 1) reserve += engine.collective_memory;
  return std::min(reserve, Bytes{std::floor(hardware.main_memory().capacity.value * engine.most_reserved)});
}

Headroom headroom_of(const Run& run, const Hardware& hardware, const Stack& stack) {
  const auto memory_of = [&](const Step& step) {
    return sharded_memory(run.model.value(), step, run.precision, stack, run.asked_layout,
                          workspace_of(run, stack));
  };
  const auto needed = [&](const MemoryUse& use) {
    return needed_by(holdings_of(use, run.conditions.placement, reserve_of(run, hardware, stack), hardware),
                     hardware);
  };
  return {run.model.value(), run.step, hardware.main_memory().capacity,
          memory_of,         needed,   growth_of(run.step, stack, run.asked_layout)};
}

// Most steps hold just what their one graph names, which spares building it again.
bool Workload::one_graph_holds_all(const Stack& stack) const {
  const MicroBatches& first = passes_.front().step.micro_batches.front();
  return !run_.model || (passes_.size() == 1 && run_.step.logits != Logits::none && run_.layout.pp == 1 &&
                         run_.layout.micro_batches == 1 && first.graphs.front().copies == 1 &&
                         !is_chunked(run_.step, stack));
}

Capacity Workload::capacity(const Hardware& hardware, const Stack& stack) const {
  Capacity capacity;
  if (training_) {
    capacity.use = memory_use(*training_);
  } else if (run_.file && !run_.file->is_module) {
    capacity.use = memory_use(*run_.file, workspace_of(run_, stack));
  } else if (one_graph_holds_all(stack)) {
    capacity.use =
        memory_use(passes_.front().step.micro_batches.front().graphs.front(), workspace_of(run_, stack));
  } else {
    capacity.use = headroom_of(run_, hardware, stack).use();
  }
  capacity.reserve = reserve_of(run_, hardware, stack);
  capacity.held = holdings_of(capacity.use, run_.conditions.placement, capacity.reserve, hardware);
  capacity.fits = needed_by(capacity.held, hardware) <= hardware.main_memory().capacity;
  return capacity;
}

}  // namespace tilesim
