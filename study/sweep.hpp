// Runs a study's points on all cores.
#pragma once

#include <functional>

#include "study/study.hpp"

namespace tilesim {

struct PointRange {
  Count first = 0;
  Count end = 0;

  Count size() const { return end - first; }
};

// "2/8" is the second of eight runs of points, whose sizes differ by at most one.
PointRange shard_of(Count points, std::string_view shard);

// `take` gets each row in order, on the calling thread, and returns false to cancel. Returns whether all were
// taken. `jobs` is the number of threads, or 0 for one on each core.
bool run_points(const Study& study, PointRange range, Count jobs, const std::function<bool(Row)>& take);

}  // namespace tilesim
