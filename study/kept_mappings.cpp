#include "study/kept_mappings.hpp"

#include <algorithm>
#include <cmath>

#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

bool is_flash(const Mapping& mapping) { return mapping.tile_m > 0 && mapping.tile_k == 0; }

Run with_attention_pinned(Run run, const Result& result, bool splits) {
  for (const OpResult& op : result.ops) {
    for (const KernelResult& kernel : op.kernels) {
      const Mapping& used = kernel.mapping;
      if (!is_flash(used)) continue;
      Mapping& pins = op.name == run.op ? run.keys.pins : run.conditions.pins[op.name];
      pins.tile_m = used.tile_m;
      pins.tile_n = used.tile_n;
      pins.stages = used.stages;
      if (splits && !used.stream_k.value_or(false)) pins.split = used.split;
      break;
    }
  }
  return run;
}

// A workload remembers its GEMMs' mappings, and attention's are pinned by operator. Where one operator has
// several splits or tiles, as in a generation, the library's rule goes on choosing them.
Workload tiled_for(const Answer& baseline, Result& result) {
  const auto& [device, stack] = baseline.setup;
  Workload unpinned(baseline.run, baseline.setup);
  result = unpinned.simulate(device, stack).result;
  for (const bool splits : {true, false}) {
    Workload pinned(with_attention_pinned(baseline.run, result, splits), baseline.setup);
    try {
      if (std::abs(pinned.simulate(device, stack).result.total.time / result.total.time - 1) < 1e-9)
        return pinned;
    } catch (const InputError&) {
      break;  // One kernel's tile does not suit the operator's others.
    }
  }
  return unpinned;
}

bool has_tile_of(const Result& result, const OpResult& op, const KernelResult& kernel) {
  const auto tile = [](const KernelResult& of) {
    return std::tuple(of.family, of.mapping.tile_m, of.mapping.tile_n, of.mapping.stages);
  };
  const auto same = std::ranges::find(result.ops, op.name, &OpResult::name);
  return same != result.ops.end() && std::ranges::count(same->kernels, tile(kernel), tile) > 0;
}

}  // namespace

KeptMappings::KeptMappings(const Answer& baseline) : workload_(tiled_for(baseline, baseline_)) {}

void KeptMappings::complete(Answer& answer) const {
  const Hardware& hardware = answer.setup.device.hardware;
  Workload workload = workload_;
  if (const std::optional<DType> dtype = workload.run().step.dtype; dtype && workload.run().model)
    require_arithmetic(hardware, *dtype);
  at_place("with the baseline's mappings", [&] {
    tilesim::complete(answer, workload, true);
    for (const OpResult& op : answer.outcome.result.ops) {
      for (const KernelResult& kernel : op.kernels) {
        if (kernel.mapping.cluster > 1 && !hardware.core.multicast && !is_flash(kernel.mapping))
          throw InputError("{}: a cluster of {} needs multicast", op.name, kernel.mapping.cluster);
        if (is_flash(kernel.mapping) && !has_tile_of(baseline_, op, kernel)) {
          throw InputError(
              "{}: its tiles cannot all be kept, and one would become {}; prefill and decode can be kept as "
              "two workloads",
              op.name, describe(kernel.mapping));
        }
      }
    }
  });
}

}  // namespace tilesim
