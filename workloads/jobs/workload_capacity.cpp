// Whether a workload fits its device.
#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/workload.hpp"

namespace tilesim {

Capacity Workload::capacity(const Hardware& hardware, const Stack& stack) const {
  const Workspace workspace = [&](const Operator& op) {
    return expand(op, stack, job_.conditions.caller).workspace;
  };
  const Bytes available = hardware.main_memory().capacity;
  const Placement& placement = job_.conditions.placement;
  // The fullest level decides, so each level's load is scaled to main memory's size.
  const auto needed = [&](const MemoryUse& use) {
    const Holdings held = holdings_of(use, placement, hardware);
    Bytes most;
    for (std::size_t index = 0; const MemoryLevel& level : hardware.shared_levels())
      most = std::max(most, held[index++].total() * (available / level.capacity));
    return most;
  };
  Capacity capacity;
  if (job_.model) {
    capacity = capacity_of(
        *job_.model, job_.step, available,
        [&](const Step& step) {
          return sharded_memory(*job_.model, step, precision_, stack, asked_layout_, workspace);
        },
        needed);
  } else {
    capacity.use = job_.file
                       ? memory_use(*job_.file, workspace)
                       : memory_use(passes_.front().step.micro_batches.front().graphs.front(), workspace);
    capacity.fits = needed(capacity.use) <= available;
  }
  capacity.held = holdings_of(capacity.use, placement, hardware);
  return capacity;
}

}  // namespace tilesim
