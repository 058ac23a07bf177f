// A launch queue's run in full, for drawing. Launches are numbered through all the segments.
#pragma once

#include <map>

#include "hw_models/machine/launch_queue.hpp"

namespace tilesim {

struct Scheduled {
  std::size_t index = 0;
  sim::Ticks start = 0;
  sim::Ticks end = 0;
};

struct LaunchSchedule {
  std::vector<Scheduled> host;  // may begin before time 0
  std::vector<Scheduled> compute;
  std::map<std::size_t, std::vector<Scheduled>> beside;  // by stream: all but the main one
  std::vector<Scheduled> copy;                           // prefetches, by the launch that they are for
  std::vector<Scheduled> repeats;                        // by segment
  Scheduled closing;
};

// Every repeat of every segment. It ends at the sum of what `run_launch_queue` gives.
LaunchSchedule unroll_launch_queue(const LaunchQueue& queue);

struct CriticalLaunch {
  std::size_t index = 0;
  bool on_host = false;
};

// The critical path through the passes that were run, so a launch may appear several times.
std::vector<CriticalLaunch> critical_launches(const LaunchQueue& queue);

}  // namespace tilesim
