// What the JSON of a training step has beyond that of any other.
#pragma once

#include "frontend/json/json.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {

// With `explained`, also the schedule that a report draws.
Json training_json(const Answer& answer, bool explained);

}  // namespace tilesim
