#include "workloads/simulation/mapping_search.hpp"

#include <limits>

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

Seconds estimated(const Kernel& kernel, const Residency& residency, const Device& device) {
  const KernelTraffic traffic = trace_traffic(kernel, residency);
  const BlockCost cost = cost_block(kernel, traffic, device, device.hardware.clock);
  return estimate(cost, kernel.grid, lanes_of(kernel, device.hardware)) + price_of(traffic, device.hardware);
}

Seconds simulated(const Kernel& kernel, const Residency& residency, const Device& device) {
  const PlannedKernel planned = place(kernel, residency, device);
  const BlockCost cost = cost_block(kernel, planned.traffic, device, device.hardware.clock);
  return run_kernel(planned, cost, Detail::folded) + price_of(planned.traffic, device.hardware);
}

// The time of a mapping's launches, each as `time_of` gives it.
Seconds time_launches(const Kernels& kernels, decltype(&estimated) time_of, const Residency& residency,
                      const Device& device) {
  Seconds total = launch_cost(device.profile, Launch::graph) * product(kernels.size()) +
                  time_of(kernels.front(), residency, device);
  if (kernels.size() == 1) return total;
  Residency later = residency;
  for (std::size_t i = 1; i < kernels.size(); ++i) {
    record_kernel(kernels[i - 1], later);
    total += time_of(kernels[i], later, device);
  }
  return total;
}

}  // namespace

Mapping choose_mapping(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  constexpr std::size_t kFinalists = 3;
  constexpr double kClose = 1.03;
  std::vector<GemmKernel::Candidate> candidates = gemm.candidates(pins);
  std::ranges::stable_sort(candidates, {}, &GemmKernel::Candidate::at_least);
  std::vector<std::pair<Seconds, const Mapping*>> ranked;
  Seconds best{std::numeric_limits<double>::infinity()};
  for (const GemmKernel::Candidate& candidate : candidates) {
    if (candidate.at_least >= best) break;
    ranked.emplace_back(time_launches(gemm.declare(candidate.mapping), estimated, residency, device),
                        &candidate.mapping);
    best = std::min(best, ranked.back().first);
  }
  std::erase_if(ranked, [&](const auto& entry) { return entry.first > best * kClose; });
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kFinalists));
  if (ranked.size() > 1) {
    for (auto& [time, mapping] : ranked) {
      time = time_launches(gemm.declare(*mapping), simulated, residency, device);
    }
  }
  return *std::ranges::min(ranked).second;
}

Mapping choose_mapping(const FlashKernel& flash, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  // The closed form takes uneven blocks as alike, so the engine times all that it cannot rule out.
  constexpr double kDoubt = 1.25;
  const std::vector<Mapping> candidates = flash.candidates(pins);
  if (candidates.size() == 1) return candidates.front();
  std::vector<std::pair<Seconds, const Mapping*>> ranked;
  ranked.reserve(candidates.size());
  for (const Mapping& mapping : candidates)
    ranked.emplace_back(time_launches(flash.declare(mapping), estimated, residency, device), &mapping);
  std::ranges::sort(ranked);
  std::pair<Seconds, const Mapping*> best{Seconds{std::numeric_limits<double>::infinity()},
                                          ranked.front().second};
  for (const auto& [guess, mapping] : ranked) {
    if (guess > best.first * kDoubt) break;
    best = std::min(best, {time_launches(flash.declare(*mapping), simulated, residency, device), mapping});
  }
  return *best.second;
}

}  // namespace tilesim
