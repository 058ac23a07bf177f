// Every kernel that a graph launches, with its mapping chosen and its traffic traced through the caches.
#pragma once

#include "workloads/lowering/dealing.hpp"
#include "workloads/simulation/conditions.hpp"

namespace tilesim {

struct PlannedKernel {
  Kernel kernel;
  KernelTraffic traffic;
  Lanes lanes;
  double overhead = 0;  // of a block, in steps
  FoldedDeal deal;
};

struct PlannedOp {
  const Operator* op = nullptr;
  std::vector<PlannedKernel> kernels;
};

struct PlannedSegment {
  std::vector<PlannedOp> ops;
  double repeats = 1;
};

using Plan = std::vector<PlannedSegment>;

// The mapping of each GEMM, in order. Passed empty, it is filled; passed again, it spares the search.
using Choices = std::vector<Mapping>;

// The plan refers to the graph.
Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices);

// From the start of its first block to the end of its last, by the engine.
Seconds run_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail);

// The device's time around each kernel.
Seconds launch_cost(const Profile& profile, Launch launch);

}  // namespace tilesim
