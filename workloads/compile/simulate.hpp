// The way through: an operator graph on a device, under a stack, to a result.
#pragma once

#include "hw_models/devices/power.hpp"
#include "workloads/compile/plan.hpp"
#include "workloads/compile/result.hpp"

namespace tilesim {

// `choices`, if given, keeps the GEMMs' mappings from one call for the next on the same graph.
Result simulate(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
                Choices* choices = nullptr, Progress progress = {});

// Time in which the device does nothing, as an entry among the operators.
OpResult idling(const char* name, Component component, Wait reason, Seconds time, Watts power);

}  // namespace tilesim
