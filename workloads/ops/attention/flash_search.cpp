// The choice of a flash kernel, and of its mapping.
#include <algorithm>

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/attention/flash.hpp"

namespace tilesim {

namespace {

Mapping choose_mapping(const FlashKernel& flash, const Mapping& pins, const Residency& residency,
                       const Device& device) {
  // The closed form takes uneven blocks as alike, so the engine times all that it cannot rule out.
  constexpr double kDoubt = 1.25;
  const std::vector<Mapping> candidates = flash.candidates(pins);
  if (candidates.size() == 1) return candidates.front();
  std::vector<Timed> ranked;
  ranked.reserve(candidates.size());
  for (const Mapping& mapping : candidates)
    ranked.push_back({estimate_launches(flash.declare(mapping), residency, device), mapping});
  std::ranges::stable_sort(ranked, {}, &Timed::time);
  Timed best{kNever, ranked.front().mapping};
  for (const auto& [guess, mapping] : ranked) {
    if (guess > best.time * kDoubt) break;
    const Seconds time = simulate_launches(flash.declare(mapping), residency, device);
    if (time < best.time) best = {time, mapping};
  }
  return best.mapping;
}

}  // namespace

Kernels choose_flash(const Operator& op, const Target& target) {
  bool few_queries = false;
  const auto declared = [&](FlashKind kind) {
    const Hardware& hardware = target.device.hardware;
    const auto older =
        target.stack.flash[kind].warp_level ? std::optional(at_warp_level(hardware)) : std::nullopt;
    const FlashKernel flash(op, older ? *older : hardware, target.stack, kind);
    few_queries = flash.has_few_queries();
    return flash.declare(choose_mapping(flash, target.pins, target.residency, target.device));
  };
  Kernels usual = declared(flash_kind(op.attributes.as<Attention>()));
  if (!few_queries) return usual;
  Kernels decoding = declared(FlashKind::decode);
  const auto time = [&](const Kernels& kernels) {
    return simulate_launches(kernels, target.residency, target.device);
  };
  return time(decoding) < time(usual) ? decoding : usual;
}

}  // namespace tilesim
