// A question's workload, as the text of a workload file.
#pragma once

#include "workloads/files/workload_file.hpp"
#include "workloads/run/run_spec.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

std::string saved_workload(const RunSpec& spec, const Sources& sources);

// The same, with each operator as the kernels that run it on this device.
std::string saved_kernels(const RunSpec& spec, const Sources& sources);

SavedOn saved_on(Setup setup, const RunSpec& choice);

// What differs between the device that a workload was saved on and the one that runs it now, if anything.
std::optional<std::string> replay_warning(const SavedOn& then, const SavedOn& now);

}  // namespace tilesim
