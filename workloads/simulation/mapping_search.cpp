#include "workloads/simulation/mapping_search.hpp"

#include "workloads/kernels/rows.hpp"
#include "workloads/simulation/planned_kernel.hpp"

namespace tilesim {
namespace {

// At the power limit, energy costs time. Power goes with about the cube of the clock, hence the third.
Seconds price_of(const KernelTraffic& traffic, const Hardware& hardware) {
  const auto levels = hardware.shared_levels();
  Joules energy;
  for (const Traffic& part : traffic.parts) {
    for (std::size_t i = 0; i < levels.size(); ++i) {
      energy += (part.reads[i] + part.writes[i]) * levels[i].energy;
    }
  }
  return energy / hardware.power_limit / 3;
}

Seconds estimated(const Kernel& kernel, const Residency& residency, const Device& device, Seconds limit) {
  const KernelTraffic traffic = trace_traffic(kernel, residency);
  const Seconds price = price_of(traffic, device.hardware);
  return estimate(kernel, traffic, device, limit - price) + price;
}

Seconds simulated(const Kernel& kernel, const Residency& residency, const Device& device, Seconds /*limit*/) {
  const PlannedKernel planned = place(kernel, residency, device);
  const BlockCost cost = cost_block(kernel, planned.traffic, device, device.hardware.clock);
  return run_kernel(planned, cost, Detail::folded) + price_of(planned.traffic, device.hardware);
}

// The time of a mapping's launches, each as `time_of` gives it; kNever if that rules it out against `limit`.
Seconds time_launches(const Kernels& kernels, decltype(&estimated) time_of, const Residency& residency,
                      const Device& device, Seconds limit = kNever) {
  Seconds total = launch_cost(device, Launch::graph) * product(kernels.size());
  total += time_of(kernels.front(), residency, device, limit - total);
  if (kernels.size() > 1 && total < kNever) {
    Residency later = residency;
    for (std::size_t i = 1; i < kernels.size(); ++i) {
      record_kernel(kernels[i - 1], later);
      total += time_of(kernels[i], later, device, limit - total);
    }
  }
  return total;
}

struct Timed {
  Seconds time;
  Mapping mapping;
};

// The best few mappings so far by the closed form, in order.
class Shortlist {
 public:
  void enter(const Timed& entry) {
    if (entry.time >= limit()) return;
    entries_.insert(std::ranges::upper_bound(entries_, entry.time, {}, &Timed::time), entry);
    while (entries_.size() > kLongest || entries_.back().time > best() * kClose) entries_.pop_back();
  }
  Seconds best() const { return entries_.empty() ? kNever : entries_.front().time; }
  // What a mapping must beat to enter.
  Seconds limit() const { return entries_.size() == kLongest ? entries_.back().time : best() * kClose; }
  std::span<const Timed> entries() const { return entries_; }

 private:
  static constexpr std::size_t kLongest = 8;
  static constexpr double kClose = 1.08;
  std::vector<Timed> entries_;
};

// More blocks on a core hide latency, but they also widen a wave: it needs more of the caches, and the last
// one may be nearly empty. A launch can always ask for fewer. Returns how many gain most, or 0 if none does.
template <class TimeWith>
std::pair<Seconds, Count> fewer_resident(const Kernel& kernel, Seconds time, const Hardware& hardware,
                                         const TimeWith& time_with) {
  constexpr double kGain = 0.995;
  const Lanes lanes = lanes_of(kernel, hardware);
  const Count used = std::min(lanes.per_core, to_count(kernel.grid.blocks() / product(lanes.cores)));
  std::pair<Seconds, Count> best{time * kGain, 0};
  for (Count resident = used - 1; resident > 0; --resident) {
    const Seconds fewer = time_with(resident, best.first);
    if (fewer < best.first) best = {fewer, resident};
  }
  return best;
}

// Whether a GEMM that is far behind could gain much with fewer resident blocks: by sparing a cache, if blocks
// share their weights, or by filling the second of two waves.
bool may_catch_up(const Kernel& kernel, const Hardware& hardware) {
  const Operand& weights = kernel.operands[1];
  const Lanes lanes = lanes_of(kernel, hardware);
  const double waves = kernel.grid.blocks() / product(lanes.cores, lanes.per_core);
  return weights.requested >= 2 * weights.footprint || (lanes.per_core > 3 && waves > 1 && waves < 1.5);
}

}  // namespace

Mapping choose_mapping(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  constexpr std::size_t kFinalists = 3;
  constexpr double kClose = 1.03;
  constexpr double kWorthTiming = 0.99;
  std::vector<GemmKernel::Candidate> candidates = gemm.candidates(pins);
  std::ranges::stable_sort(candidates, {}, &GemmKernel::Candidate::at_least);
  Shortlist shortlist;
  for (const GemmKernel::Candidate& candidate : candidates) {
    if (candidate.at_least >= shortlist.best()) break;
    const Kernels kernels = gemm.declare(candidate.mapping);
    const Seconds time = time_launches(kernels, estimated, residency, device, shortlist.limit());
    shortlist.enter({time, candidate.mapping});
    if (time == kNever && !may_catch_up(kernels.front(), device.hardware)) continue;
    Timed fewer{{}, candidate.mapping};
    std::tie(fewer.time, fewer.mapping.resident) = fewer_resident(
        kernels.front(), std::min(time, shortlist.limit()), device.hardware,
        [&](Count resident, Seconds limit) {
          fewer.mapping.resident = resident;
          return time_launches(gemm.declare(fewer.mapping), estimated, residency, device, limit);
        });
    if (fewer.mapping.resident > 0) shortlist.enter(fewer);
  }
  const auto ranked = shortlist.entries();
  if (ranked.size() < 2) return ranked.empty() ? candidates.front().mapping : ranked.front().mapping;

  // The closest rivals are always timed; the others only if the engine has found the leaders slower than
  // thought.
  Timed best{kNever, ranked.front().mapping};
  for (std::size_t place = 0; place < ranked.size(); ++place) {
    const auto& [guess, mapping] = ranked[place];
    const bool rival = place < kFinalists && guess <= shortlist.best() * kClose;
    if (!rival && guess > best.time * kWorthTiming) break;
    const Seconds time = time_launches(gemm.declare(mapping), simulated, residency, device);
    if (time < best.time) best = {time, mapping};
  }
  return best.mapping;
}

Mapping choose_mapping(const FlashKernel& flash, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  // The closed form takes uneven blocks as alike, so the engine times all that it cannot rule out.
  constexpr double kDoubt = 1.25;
  const std::vector<Mapping> candidates = flash.candidates(pins);
  if (candidates.size() == 1) return candidates.front();
  std::vector<Timed> ranked;
  ranked.reserve(candidates.size());
  for (const Mapping& mapping : candidates)
    ranked.push_back({time_launches(flash.declare(mapping), estimated, residency, device), mapping});
  std::ranges::stable_sort(ranked, {}, &Timed::time);
  Timed best{kNever, ranked.front().mapping};
  for (const auto& [guess, mapping] : ranked) {
    if (guess > best.time * kDoubt) break;
    const Seconds time = time_launches(flash.declare(mapping), simulated, residency, device);
    if (time < best.time) best = {time, mapping};
  }
  return best.mapping;
}

Kernel choose_rows(const Operator& op, const Stack& stack, const Residency& residency, const Device& device) {
  const auto& shape = std::get<RowOp>(op.shape);
  const auto declare = [&](Count resident, Count thinning) {
    return declare_rows(shape, op.reads, op.writes, device.hardware, stack, resident, thinning);
  };
  Kernel best = declare(0, 1);
  // A library that passes over its rows again fills the cores all the same, though the rows then miss the
  // cache.
  const bool rereads = !best.operands.empty() && best.operands.front().rereads[0].bytes > Bytes{};
  if (rereads || shape.kind == RowKind::read) return best;
  Seconds least = estimated(best, residency, device, kNever);
  if (!device.hardware.core.sequential) {
    const auto time_with = [&](Count resident, Seconds limit) {
      return estimated(declare(resident, 1), residency, device, limit);
    };
    const Count resident = fewer_resident(best, least, device.hardware, time_with).second;
    if (resident == 0) return best;
    Kernel fewer = declare(resident, 1);
    return simulated(fewer, residency, device, kNever) < simulated(best, residency, device, kNever) ? fewer
                                                                                                    : best;
  }
  // A large window spreads the fixed cost of a step, but nothing hides its first load and its last store.
  constexpr Count kThinnest = 64;
  for (Count thinning = 2; thinning <= kThinnest; thinning *= 2) {
    Kernel kernel = declare(0, thinning);
    const Seconds time = estimated(kernel, residency, device, least);
    if (time >= least) continue;
    least = time;
    best = std::move(kernel);
  }
  return best;
}

}  // namespace tilesim
