// Every kernel that a graph launches, with its mapping chosen and its traffic traced through the caches.
#pragma once

#include "support/progress.hpp"
#include "workloads/collectives/collectives.hpp"
#include "workloads/lowering/planned_kernel.hpp"
#include "workloads/simulation/conditions.hpp"
#include "workloads/simulation/result.hpp"

namespace tilesim {

struct PlannedOp {
  const Operator* op = nullptr;
  std::vector<PlannedKernel> kernels;
  std::optional<CollectiveTime> collective = {};            // in place of kernels
  std::vector<std::vector<Alternative>> alternatives = {};  // of each kernel, when inspected

  std::size_t launches() const { return collective ? 1 : kernels.size(); }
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
               Choices& choices, Progress progress = {});

}  // namespace tilesim
