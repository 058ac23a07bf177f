// Runs jobs in order, shows progress, and keeps going past rows that fail.
#pragma once

#include <functional>
#include <ostream>

#include "host/plan.hpp"

namespace tilesim::probe {

struct Tally {
  int done = 0, skipped = 0, wrong = 0;
};

// `run` returns a few words on its result, for the row's line in the log.
Tally run_jobs(const std::vector<Job>& jobs, const std::function<std::string(const Job&)>& run,
               std::ostream& log);

}  // namespace tilesim::probe
