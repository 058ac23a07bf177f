// Operators and the tensors between them, with the critical path through their launches.
#pragma once

#include "frontend/trace/dot.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {

void draw_operators(Dot& dot, const InspectedGraph& graph, const Answer& answer);

}  // namespace tilesim
