// The deployment of a model that serves most, within limits on its users' waits.
#pragma once

#include "study/searches/layout_search.hpp"
#include "support/progress.hpp"

namespace tilesim {

// Tries replicas of every layout, and separate pools of the best ones, each under the closed loop that gives
// most while the mean TTFT and TPOT stay within the spec's limits. A degree that the spec gives is held. Runs
// on `jobs` threads or else all cores, and reports progress from one thread at a time.
LayoutRanking rank_deployments(RunSpec spec, Count devices, Count jobs = 0, Progress progress = {});

// Whether the search chooses this key itself.
bool is_planned(std::string_view key);

}  // namespace tilesim
