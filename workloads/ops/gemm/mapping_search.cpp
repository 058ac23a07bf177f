#include "workloads/ops/gemm/mapping_search.hpp"

#include "hw_models/kernel/trials.hpp"
#include "workloads/ops/gemm/ranking.hpp"

namespace tilesim {

// The closest rivals are always timed; the others only if the engine has found the leaders slower than
// thought.
Mapping choose_mapping(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  constexpr int kRivals = 3;
  constexpr int kMostTimed = 8;
  constexpr double kClose = 1.03;
  constexpr double kWorthTiming = 0.99;
  Ranking ranking(gemm, pins, residency, device);
  const auto timed = [&](const Mapping& mapping) {
    return Timed{simulate_launches(gemm.declare(mapping), residency, device), mapping};
  };
  const std::optional<Timed> leader = ranking.next();
  if (!leader) return GemmMenu::mapping(GemmMenu(gemm, pins).all().front(), 0);
  Timed best = timed(leader->mapping);
  for (int place = 1; place < kMostTimed; ++place) {
    const std::optional<Timed> rival =
        ranking.next(std::max(place < kRivals ? leader->time * kClose : Seconds{}, best.time * kWorthTiming));
    if (!rival) break;
    best = std::ranges::min(best, timed(rival->mapping), {}, &Timed::time);
  }
  return best.mapping;
}

}  // namespace tilesim
