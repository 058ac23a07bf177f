// How a graph is run, and how closely it is watched.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "workloads/graph/placement.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// Warm: the same work has just run, and what fits is still in the caches.
enum class CacheState { cold, warm };
constexpr auto names_of(CacheState /*unused*/) { return names("cold", "warm"); }

class Harness;
class KernelCache;

struct Conditions {
  Detail detail = Detail::folded;
  std::optional<LaunchMode> launch;  // the stack's, unless given
  CacheState cache = CacheState::cold;
  Hertz clock;               // where it was pinned
  Seconds sustained;         // for which the work was repeated without a pause; 0 for the stack's habit
  double slowest_clock = 1;  // of the devices that it keeps step with, as a share of its own
  Placement placement;
  std::optional<Bytes> memory_reserve;  // the stack's, unless given
  Caller caller = Caller::model;
  const Harness* benchmarks = nullptr;  // calls the graph where the caller is a benchmark
  KernelCache* kernels = nullptr;       // of earlier graphs under the same device, stack and conditions
  bool inspect = false;                 // keeps an InspectedGraph, and times the tilings that lost
  std::map<std::string, Mapping, std::less<>> pins;  // by operator name
};

}  // namespace tilesim
