// The choice of a flash kernel, and of its mapping.
#include <algorithm>

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/attention/flash.hpp"

namespace tilesim {

namespace {

Kernels fastest_of(const FlashKernel& flash, const Target& target) {
  // The closed form takes uneven blocks as alike, so the engine times all that it cannot rule out.
  constexpr double kDoubt = 1.25;
  const std::vector<Mapping> candidates = flash.candidates(target.pins);
  if (candidates.size() == 1) return flash.declare(candidates.front());
  std::vector<Kernels> declared;
  std::vector<Trial> trials;
  std::vector<std::pair<Seconds, std::size_t>> guesses;
  declared.reserve(candidates.size());  // the trials refer to them
  trials.reserve(candidates.size());
  for (const Mapping& mapping : candidates) {
    const Trial& trial =
        trials.emplace_back(declared.emplace_back(flash.declare(mapping)), target.residency, target.device);
    guesses.emplace_back(trial.estimate(), guesses.size());
  }
  std::ranges::sort(guesses);
  std::pair best(kNever, guesses.front().second);
  for (const auto& [guess, index] : guesses) {
    if (guess > best.first * kDoubt) break;
    if (const Seconds time = trials[index].simulate(); time < best.first) best = {time, index};
  }
  return std::move(declared[best.second]);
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
    return fastest_of(flash, target);
  };
  Kernels usual = declared(flash_kind(op.attributes.as<Attention>()));
  if (!few_queries) return usual;
  Kernels decoding = declared(FlashKind::decode);
  const auto time = [&](const Kernels& kernels) {
    return Trial(kernels, target.residency, target.device).simulate();
  };
  return time(decoding) < time(usual) ? decoding : usual;
}

}  // namespace tilesim
