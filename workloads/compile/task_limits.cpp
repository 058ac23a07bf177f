#include "workloads/compile/task_limits.hpp"

#include "hw_models/kernel/lowering.hpp"
#include "support/host_memory.hpp"
#include "support/limits.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

// One kernel's tasks are in memory together; all of them take time.
class Tally {
 public:
  explicit Tally(Detail detail)
      : detail_(detail), limit_(detail == Detail::steps ? limits::kStepTasks : limits::kBlockTasks) {}

  void add(const Operator& op, const PlannedKernel& planned, const BlockCost& cost) {
    const double tasks = count_tasks(planned, cost, detail_);
    all_ += tasks;
    if (tasks <= most_) return;
    most_ = tasks;
    largest_ = op.name;
  }

  Bytes memory() const { return Bytes{detail_ == Detail::steps ? kStepTaskBytes : kBlockTaskBytes} * most_; }
  std::string_view largest() const { return largest_; }

  // Empty if it is within the limits.
  std::string excess() const {
    if (most_ > limit_)
      return fmt::format("{} takes {:.3g} tasks, and the limit for a kernel is {:.0e}", largest_, most_,
                         limit_);
    if (all_ <= limit_ * limits::kLargestKernels) return {};
    return fmt::format("the kernels take {:.3g} tasks, and the limit for a run is {:.0e}", all_,
                       limit_ * limits::kLargestKernels);
  }

 private:
  static constexpr double kBlockTaskBytes = 200;
  static constexpr double kStepTaskBytes = 130;

  Detail detail_;
  double limit_;
  double all_ = 0;
  double most_ = 0;
  std::string_view largest_;
};

}  // namespace

double count_tasks(const PlannedKernel& planned, const BlockCost& cost, Detail detail) {
  const Grid& grid = planned.kernel.grid;
  if (detail == Detail::steps)
    return tasks_at_steps(cost, grid.blocks(), std::max(grid.iterations(), grid.blocks()));
  if (detail == Detail::blocks)
    return grid.blocks() + 2 * std::min(grid.blocks(), product(planned.slots.cores, planned.slots.per_core));
  double tasks = 0;
  for (const CoreGroup& group : planned.dispatch)
    tasks += product(group.slots.size(), 2 + planned.dispatch.size());
  return tasks;
}

void check_task_limits(std::span<const OpGraph* const> graphs, const Device& device, const Stack& stack,
                       Conditions conditions) {
  conditions.inspect = false;
  Tally asked(conditions.detail);
  Tally blocks(Detail::blocks);
  for (const OpGraph* graph : graphs) {
    Choices choices;
    const Plan plan = make_plan(*graph, device, stack, conditions, choices);
    for (std::size_t at = 0; const auto& [op, end] : plan.ops) {
      for (; at < end; ++at) {
        const auto& kernel = plan.program.launches[at].kernel;
        if (!kernel) continue;
        for (Tally* tally : {&asked, &blocks}) tally->add(*op, kernel->planned, kernel->at_full_clock.cost);
      }
    }
  }
  const Bytes available = host_memory();
  const Detail cure =
      blocks.excess().empty() && blocks.memory() < available ? Detail::blocks : Detail::folded;
  if (const std::string excess = asked.excess(); !excess.empty())
    throw InputError("--detail {}: {}; --detail {} would do", name_of(conditions.detail), excess,
                     name_of(cure));
  // No fault of the input, since another computer may have room.
  if (asked.memory() > available) {
    throw std::runtime_error(
        fmt::format("--detail {}: the tasks of {} need about {} of memory, and this process can have {}; "
                    "--detail {} would do",
                    name_of(conditions.detail), asked.largest(), rounded_text(asked.memory()),
                    rounded_text(available), name_of(cure)));
  }
}

}  // namespace tilesim
