// The table of a run's operators.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

// A `wide` one has every operator, with each level's traffic and its mapping.
std::string operators_text(const Answer& answer, bool wide);

}  // namespace tilesim
