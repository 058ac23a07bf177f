// A pretend CUDA runtime with one stream and a pretend timeline, for testing the timer's logic. Its costs are
// made up and measure nothing. They are the ones that the timer has to keep out of its result: a slow host,
// events, graph launches and the flush.
#pragma once

#include <functional>
#include <set>
#include <string>

namespace tilesim::probe {

inline constexpr double kFakeClockMhz = 1000;

struct FakeRuntime {
  bool launches_block = false;  // as under CUDA_LAUNCH_BLOCKING
  int deepest_queue = 0;        // kernels behind a closed gate
  int open_handles = 0, flushes = 0;
  double idle_us = 0;  // that the device has waited for the host
  std::set<std::string> loaded;
};

FakeRuntime& fake_runtime();

// As with lazy loading, a kernel's first launch waits for the device.
void launch_fake_kernel(const std::string& name, const std::function<double()>& microseconds);
double fake_seconds();

}  // namespace tilesim::probe
