// How single operators were timed: their replays, the gaps between them, and the state of the caches. A
// stack's `benchmark` keys hold the figures.
#pragma once

#include "serving/service.hpp"
#include "workloads/compile/harness.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

const Harness& benchmark_harness();

// Presets and files, for runs of any kind. Relative paths start from `folder`.
inline Callers all_callers() { return {&benchmark_harness(), serving::open_service}; }

inline Sources open_sources(std::filesystem::path folder = {}) {
  return Sources(std::move(folder), all_callers());
}

}  // namespace tilesim
