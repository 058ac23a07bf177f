// Figures of a workload file that are formulas of its batch and its length, such as "=4096*batch*seq+2".
#pragma once

#include "workloads/files/workload_file.hpp"
#include "workloads/ops/interface/file_entry.hpp"

namespace tilesim::files {

// Replaces each formula in a file that has `sizes` by its value, and returns those sizes.
std::map<std::string, Count, std::less<>> work_out_formulas(Json& file, const ModuleChoices& choices);

}  // namespace tilesim::files
