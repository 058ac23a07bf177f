#include "hw_models/kernel/traffic.hpp"

namespace tilesim {
namespace {

const TensorLocation* whereabouts_of(TensorId tensor, const Residency& residency) {
  for (const TensorLocation& placed : residency.placed()) {
    if (placed.tensor == std::min(tensor, kFirstTemporary)) return &placed;
  }
  return nullptr;
}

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

KernelTraffic trace_traffic(const Kernel& kernel, const Residency& residency) {
  KernelTraffic traffic;
  const Bytes touched = kernel.touched();
  double shared = 0;
  double group_copies = 1;
  for (const Operand& operand : kernel.operands) {
    const Bytes own = operand.footprint + operand.rereads[0].bytes + operand.rereads[1].bytes;
    if (operand.requested > own * 1.01) shared += operand.footprint / touched;
    group_copies += (operand.groups - 1) * (operand.footprint / touched);
  }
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
    for (const Reread& reread : operand.rereads) {
      if (reread.bytes <= Bytes{}) continue;
      const Reach again = residency.reach(reread.distance, reread.distance, shared, group_copies);
      for (std::size_t level = 0; level < kMaxSharedLevels; ++level)
        bytes[level] += reread.bytes * again[level];
    }
    const TensorLocation* placed = whereabouts_of(operand.tensor, residency);
    const double staged = placed == nullptr || operand.write ? 0 : placed->staged;
    if (!operand.write && operand.part == Part::loop) {
      fetched += bytes[0];
      const PerSharedLevel<Bytes> waited =
          placed == nullptr ? bytes : divert(bytes, placed->shares, staged, memory);
      for (std::size_t level = 0; level < kMaxSharedLevels; ++level) slowest[level] += waited[level];
    }

    bytes[0] = operand.requested;
    if (operand.groups > 1) bytes[1] = std::min(bytes[0], bytes[1] * operand.groups);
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
  for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
    traffic.wait[level] = fetched ? slowest[level] / fetched : 0;
  }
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
