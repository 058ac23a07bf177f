// What `import` and `validate TRACE` print.
#pragma once

#include "frontend/json/json.hpp"
#include "workloads/files/workload_file.hpp"

namespace tilesim {

std::string import_text(const WorkloadFile& file, const std::string& path);
// Of `recording_json`.
std::string recording_text(const Json& json);

}  // namespace tilesim
