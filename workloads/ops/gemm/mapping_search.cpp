#include "workloads/ops/gemm/mapping_search.hpp"

#include "hw_models/kernel/trials.hpp"
#include "workloads/ops/gemm/ranking.hpp"

namespace tilesim {
namespace {

// A square wave touches the least, and is the menu's choice. Where its data is fetched again all the same, a
// cache may be able to keep a band of another height.
Mapping with_best_raster(Mapping mapping, const GemmKernel& gemm, const Residency& residency,
                         const Device& device) {
  constexpr double kGain = 0.999;
  const Kernels kernels = gemm.declare(mapping);
  const Trial square(kernels, residency, device);
  const Bytes fetched = square.first().traffic().parts[Part::loop].reads[device.hardware.caches()];
  if (fetched < kernels.front().touched() * 1.1) return mapping;
  Seconds least = square.estimate() * kGain;
  Mapping other = mapping;
  for (other.raster = gemm.tallest_band(); other.raster > 0; other.raster /= 2) {
    const Seconds time = Trial(gemm.declare(other), residency, device).estimate(least);
    if (time < least) std::tie(least, mapping) = std::pair(time, other);
  }
  return mapping;
}

}  // namespace

// The closest rivals are always timed; the others only if the engine has found the leaders slower than
// thought.
Mapping choose_mapping(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  constexpr int kRivals = 3;
  constexpr int kMostTimed = 8;
  constexpr double kClose = 1.01;
  constexpr double kWorthTiming = 0.99;
  Ranking ranking(gemm, pins, residency, device);
  const auto timed = [&](const Mapping& mapping) {
    return Timed{Trial(gemm.declare(mapping), residency, device).simulate(), mapping};
  };
  const std::optional<Timed> leader = ranking.next();
  if (!leader) return GemmMenu(gemm, pins).all().front().first;
  Timed best = timed(leader->mapping);
  for (int place = 1; place < kMostTimed; ++place) {
    const std::optional<Timed> rival =
        ranking.next(std::max(place < kRivals ? leader->time * kClose : Seconds{}, best.time * kWorthTiming));
    if (!rival) break;
    best = std::ranges::min(best, timed(rival->mapping), {}, &Timed::time);
  }
  return pins.raster > 0 || gemm.tallest_band() == 0
             ? best.mapping
             : with_best_raster(best.mapping, gemm, residency, device);
}

}  // namespace tilesim
