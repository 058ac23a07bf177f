// A profiler's trace beside its simulation.
#pragma once

#include "frontend/json/json.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {

// There is no `answer` where no kernel was understood. Each list of the worst has `listed` entries.
Json recording_json(const WorkloadFile& file, const std::optional<Answer>& answer, Count listed);
// Lanes of equal columns, each with the kind of work that fills most of it.
Json recording_timelines_json(const WorkloadFile& file, const std::optional<Answer>& answer);

}  // namespace tilesim
