#include "hw_models/kernel/traffic.hpp"

#include "hw_models/kernel/sharing.hpp"

namespace tilesim {
namespace {

// From the bytes that would reach each level if the tensor were all in main memory. A pinned share goes no
// further than its cache, and a tier serves its share of the misses, but for what was staged.
PerSharedLevel<Bytes> divert(PerSharedLevel<Bytes> bytes, const Shares& shares, double staged,
                             std::size_t memory) {
  double rest = 1;
  for (std::size_t cache = 0; cache < memory; ++cache) {
    bytes[cache] *= std::max(rest, 0.0);
    rest -= shares[cache];
  }
  for (std::size_t tier = memory + 1; tier < kMaxSharedLevels; ++tier) {
    bytes[tier] = bytes[memory] * (shares[tier] * (1 - staged));
    rest -= shares[tier] * (1 - staged);
  }
  bytes[memory] *= std::max(rest, 0.0);
  return bytes;
}

}  // namespace

[[gnu::flatten]] KernelTraffic trace_traffic(const Kernel& kernel, const Residency& residency,
                                             double running) {
  KernelTraffic traffic;
  const Bytes touched = kernel.touched();
  double& shared = traffic.shared;
  double group_copies = 1;
  for (const Operand& operand : kernel.operands) {
    if (operand.requested > operand.fetched() * 1.01) shared += operand.footprint / touched;
    group_copies += (operand.groups - 1) * (operand.footprint / touched);
  }
  const Wave wave{kernel, residency, running, shared, group_copies};
  const bool shares_fetches = std::ranges::any_of(
      kernel.operands, [](const Operand& operand) { return operand.requested > operand.fetched(); });
  const Reach in_step = shares_fetches ? wave.in_step() : Reach{};
  PerSharedLevel<Bytes> slowest{};
  Bytes fetched;
  const std::size_t memory = residency.caches();
  for (const Operand& operand : kernel.operands) {
    // A line that was not already there is written back in the end; a temporary's only if it is pushed out
    // alive.
    const bool temporary = operand.write && operand.tensor >= kFirstTemporary;
    Reach first =
        temporary || !operand.footprint
            ? residency.reach(touched, touched, shared)
            : residency.reach({operand.tensor, operand.footprint, touched * operand.first_pass}, shared);
    // The groups' caches are not coherent, so they are written back and emptied between kernels.
    if (residency.grouped()) first[1] = 1;
    PerSharedLevel<Bytes> bytes{};
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level)
      bytes[level] = operand.footprint * first[level];
    const auto add = [&](Bytes again, const Reach& reach) {
      for (std::size_t level = 1; level <= memory; ++level) bytes[level] += again * reach[level];
    };
    const bool apart = wave.drifts_apart(operand);
    if (apart) add(operand.requested - operand.footprint, wave.out_of_step(operand));
    for (const auto& [again, distance, spread] : operand.rereads) {
      if (!apart && again > Bytes{})
        add(again, residency.reach(distance - spread, distance + spread, shared, group_copies));
    }
    bytes[0] = operand.fetched();
    const TensorLocation* placed = residency.location(operand.tensor);
    const double staged = placed == nullptr || operand.write ? 0 : placed->staged;
    if (!operand.write && operand.part == Part::loop) {
      fetched += operand.fetched();
      const PerSharedLevel<Bytes> waited =
          placed == nullptr ? bytes : divert(bytes, placed->shares, staged, memory);
      for (std::size_t level = 0; level < kMaxSharedLevels; ++level)
        slowest[level] += min(waited[level], operand.fetched());
    }

    bytes[0] = operand.requested;
    if (operand.groups > 1) bytes[1] = std::min(bytes[0], bytes[1] * operand.groups);
    for (std::size_t level = 1; level <= memory && !apart; ++level) {
      const Bytes sharing = operand.requested - operand.fetched() * (level == 1 ? operand.groups : 1);
      bytes[level] += max(sharing, Bytes{}) * in_step[level];
    }
    if (placed != nullptr) {
      bytes = divert(bytes, placed->shares, staged, memory);
      for (std::size_t tier = memory + 1; tier < kMaxSharedLevels; ++tier)
        traffic.staged[tier] += operand.footprint * (first[memory] * placed->shares[tier] * staged);
    }
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
      // Write-backs leave a cache whenever new lines need the room, so they are spread over the loop.
      Traffic& part = traffic.parts[operand.write && level > 0 ? Part::loop : operand.part];
      (operand.write ? part.writes : part.reads)[level] += bytes[level];
    }
  }
  for (std::size_t level = 0; level < kMaxSharedLevels; ++level)
    traffic.wait[level] = fetched ? slowest[level] / fetched : 0;
  return traffic;
}

void record_kernel(const Kernel& kernel, Residency& residency) {
  const Bytes touched = kernel.touched();
  residency.age(touched);
  for (const Operand& operand : kernel.operands) {
    if (operand.tensor == kUnseen) continue;
    residency.record({operand.tensor, operand.footprint, touched * operand.last_pass});
  }
}

}  // namespace tilesim
