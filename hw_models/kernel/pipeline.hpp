// How long a block's software pipeline takes: the longest cycle through its loads, products and buffers.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/units.hpp"

namespace tilesim {

// A critical path, and how many times it waits out the latency of a load.
struct Path {
  Seconds time;
  double waits = 0;

  friend Path operator+(Path a, Path b) { return {a.time + b.time, a.waits + b.waits}; }
  friend Path operator+(Path a, Seconds b) { return {a.time + b, a.waits}; }
  friend Path operator*(Path a, double factor) { return {a.time * factor, a.waits * factor}; }
  friend Path longer(Path a, Path b) { return a.time < b.time ? b : a; }
};

// A slot is a place for one block on a core. This is its pace while a given number of cores share the
// memories, and no other slot of its own core is in the way.
struct Pipeline {
  double iterations = 1;  // of a block
  double buffers = 1;
  bool persistent = false;
  bool overlaps_epilogue = false;
  Seconds first_load;  // the prologue's and the first iteration's
  Seconds transfer;    // of an iteration
  Seconds transfers;   // of a whole block
  Seconds holding;     // an iteration's use of its buffer
  Seconds compute;     // between the starts of two iterations whose data is there
  Seconds last_iteration;
  Seconds epilogue;
  Seconds handoff;

  Seconds tail() const { return last_iteration + epilogue; }

  // From the end of one block to the end of the next, in the middle of a slot.
  Path period(Seconds latency) const {
    if (!persistent) return Path{latency + first_load + tail(), 1} + span(latency, max(compute, transfer));
    const Path arithmetic = overlaps_epilogue ? Path{max(compute * iterations + handoff, epilogue)}
                                              : span(latency, compute) + tail();
    return longer(longer(arithmetic, {transfers}), refill(latency) * (iterations / buffers));
  }

  // A slot of `blocks` blocks, from the end of its first load to the start of its tail.
  Path body(double blocks, Seconds latency) const {
    const Path first = span(latency, max(compute, transfer));
    return blocks > 1 ? first + period(latency) * (blocks - 1) : first;
  }

  // From a buffer's release to its next release.
  Path refill(Seconds latency) const { return {latency + transfer + holding, 1}; }

  // From a block's first iteration to its last. `between` spaces the iterations that were loaded in one
  // burst.
  Path span(Seconds latency, Seconds between) const {
    const double later = std::max(iterations - 1, 0.0);
    const double rounds = std::floor(later / buffers);
    return longer({between * later}, refill(latency) * rounds + between * (later - rounds * buffers));
  }
};

}  // namespace tilesim
