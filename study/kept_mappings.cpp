#include "study/kept_mappings.hpp"

#include <cmath>

#include "hw_models/hardware_file.hpp"

namespace tilesim {
namespace {

bool is_flash(const Mapping& mapping) { return mapping.tile_m > 0 && mapping.tile_k == 0; }

Job with_attention_pinned(Job job, const Result& result, bool splits) {
  for (const OpResult& op : result.ops) {
    for (const KernelResult& kernel : op.kernels) {
      const Mapping& used = kernel.mapping;
      if (!is_flash(used)) continue;
      Mapping& pins = op.name == job.op ? job.pins : job.conditions.pins[op.name];
      pins.tile_m = used.tile_m;
      pins.tile_n = used.tile_n;
      pins.stages = used.stages;
      if (splits && !used.stream_k.value_or(false)) pins.split = used.split;
      break;
    }
  }
  return job;
}

// A workload remembers its GEMMs' mappings, and attention's are pinned by operator. Where one operator has
// several splits, as in layers with and without a window, the library's rule goes on choosing them.
Workload tiled_for(const Answer& baseline) {
  const auto& [device, stack] = baseline.setup;
  const Result unpinned = Workload(baseline.job, device.hardware, stack).run(device, stack).result;
  for (const bool splits : {true, false}) {
    Workload pinned(with_attention_pinned(baseline.job, unpinned, splits), device.hardware, stack);
    if (std::abs(pinned.run(device, stack).result.total.time / unpinned.total.time - 1) < 1e-9) return pinned;
  }
  throw InputError(
      "keep_mappings: attention has several tiles here, and only one can be kept; make prefill and decode "
      "two workloads");
}

}  // namespace

KeptMappings::KeptMappings(const Answer& baseline) : workload_(tiled_for(baseline)) {}

void KeptMappings::complete(Answer& answer) const {
  const Hardware& hardware = answer.setup.device.hardware;
  Workload workload = workload_;
  if (const std::optional<DType> dtype = workload.job().step.dtype; dtype && workload.job().model)
    require_arithmetic(hardware, *dtype);
  at_place("with the baseline's mappings", [&] {
    tilesim::complete(answer, workload, true);
    for (const OpResult& op : answer.outcome.result.ops) {
      for (const KernelResult& kernel : op.kernels) {
        if (kernel.mapping.cluster > 1 && !hardware.core.multicast && !is_flash(kernel.mapping))
          throw InputError("{}: a cluster of {} needs multicast", op.name, kernel.mapping.cluster);
      }
    }
  });
}

}  // namespace tilesim
