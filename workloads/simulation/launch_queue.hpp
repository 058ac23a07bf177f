// The host launching kernels and the device running them, as one graph of tasks.
#pragma once

#include <span>
#include <vector>

#include "support/units.hpp"

namespace tilesim {

struct QueuedKernel {
  Seconds host;    // to launch it
  Seconds device;  // to run it, with the gap before it
};

// Launches that are made `repeats` times in a row.
struct QueuedSegment {
  std::vector<QueuedKernel> kernels;
  double repeats = 1;
};

// What each launch adds to the whole, over all its repeats, in order. The host runs ahead where it can, and
// the device idles where it cannot. A segment is run until steady, which takes two passes, and then
// multiplied. With `steady_only`, the first pass counts as a later one: the work is one of many calls in a
// row.
std::vector<Seconds> run_launch_queue(std::span<const QueuedSegment> segments, bool steady_only);

}  // namespace tilesim
