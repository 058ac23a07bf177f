// The way through: an operator graph on a device, under a stack, to a result.
#pragma once

#include "workloads/simulation/plan.hpp"
#include "workloads/simulation/result.hpp"

namespace tilesim {

// `choices`, if given, keeps the GEMMs' mappings from one call for the next on the same graph.
Result simulate(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                Choices* choices = nullptr, Progress progress = {});

}  // namespace tilesim
