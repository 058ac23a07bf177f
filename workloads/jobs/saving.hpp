// A question's workload, as the text of a workload file.
#pragma once

#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/question.hpp"

namespace tilesim {

std::string saved_workload(const Question& question);

// The same, with each operator as the kernels that run it on this device.
std::string saved_kernels(const Question& question);

SavedOn saved_on(Setup setup, const SetupChoice& choice);

// What differs between the device that a workload was saved on and the one that runs it now, if anything.
std::optional<std::string> replay_warning(const SavedOn& then, const SavedOn& now);

}  // namespace tilesim
