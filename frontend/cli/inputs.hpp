// From arguments to the values that the simulator takes.
#pragma once

#include "frontend/cli/commands.hpp"
#include "workloads/jobs/job.hpp"
#include "workloads/jobs/setup.hpp"

namespace tilesim::cli {

Format format_of(const Arguments& arguments);
SetupChoice setup_choice(const Arguments& arguments);

// With --set's changes.
Model model_of(const Arguments& arguments);

// The jobs of `run` and of `kernel`.
Job model_job(const Arguments& arguments);
Job operator_job(const Arguments& arguments);

}  // namespace tilesim::cli
