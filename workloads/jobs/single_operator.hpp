// The graph of one operator on its own, as a benchmark would time it.
#pragma once

#include "workloads/jobs/job.hpp"

namespace tilesim {

// Fills in the job's defaults. Throws InputError for a missing key or a contradiction.
OpGraph operator_graph(Job& job, const Hardware& hardware, const Stack& stack,
                       std::vector<std::string>& notes);

}  // namespace tilesim
