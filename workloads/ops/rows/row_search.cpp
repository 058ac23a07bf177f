// How much of a core a row kernel takes.

#include "workloads/ops/rows/row_kernel.hpp"

namespace tilesim {

Kernel choose_rows(const Operator& op, const Stack& stack, const Residency& residency, const Device& device) {
  const auto& shape = op.attributes.as<RowOp>();
  const auto declare = [&](Count resident, Count thinning) {
    return declare_rows(shape, op.reads, op.writes, device.hardware, stack, resident, thinning);
  };
  Kernel best = declare(0, 1);
  // A library that passes over its rows again fills the cores all the same, though the rows then miss the
  // cache.
  const bool rereads = !best.operands.empty() && best.operands.front().rereads[0].bytes > Bytes{};
  if (rereads || shape.kind == RowKind::read) return best;
  const KernelTrial full(best, residency, device);
  Seconds least = full.estimate();
  if (!device.hardware.core.sequential) {
    const auto time_with = [&](Count resident, Seconds limit) { return full.estimate_with(resident, limit); };
    const Count resident = fewer_resident(best, full.slots(), least, time_with).second;
    if (resident == 0) return best;
    Kernel fewer = declare(resident, 1);
    if (KernelTrial(fewer, residency, device).simulate() < full.simulate()) return fewer;
    return best;
  }
  // A large window spreads the fixed cost of an iteration, but nothing hides its first load and its last
  // store.
  constexpr Count kThinnest = 64;
  for (Count thinning = 2; thinning <= kThinnest; thinning *= 2) {
    Kernel kernel = declare(0, thinning);
    const Seconds time = KernelTrial(kernel, residency, device).estimate(least);
    if (time >= least) continue;
    least = time;
    best = std::move(kernel);
  }
  return best;
}

}  // namespace tilesim
