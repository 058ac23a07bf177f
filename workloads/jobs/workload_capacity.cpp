// Whether a workload fits its device.
#include "workloads/jobs/workload.hpp"

namespace tilesim {

Capacity Workload::capacity(const Hardware& hardware, const Stack& stack) const {
  const Workspace workspace = [&](const Operator& op) {
    return expand(op, stack, job_.conditions.caller).workspace;
  };
  const Bytes available = hardware.main_memory().capacity;
  if (job_.model) {
    return capacity_of(*job_.model, job_.step, available, [&](const Step& step) {
      return sharded_memory(*job_.model, step, precision_, stack, asked_layout_, workspace);
    });
  }
  const MemoryUse use = memory_use(passes_.front().step.micro_batches.front().graphs.front(), workspace);
  return {.use = use, .fits = use.total() <= available};
}

}  // namespace tilesim
