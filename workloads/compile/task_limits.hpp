// How many tasks a level of detail would take, known before any is made.
#pragma once

#include "workloads/compile/plan.hpp"

namespace tilesim {

// At most.
double count_tasks(const PlannedKernel& planned, const BlockCost& cost, Detail detail);

// Throws InputError, naming a level that would do, if these graphs are too large for the conditions' own.
void check_task_limits(std::span<const OpGraph* const> graphs, const Device& device, const Stack& stack,
                       Conditions conditions);

}  // namespace tilesim
