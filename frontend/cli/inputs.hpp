// From arguments to the values that the simulator takes.
#pragma once

#include "frontend/cli/commands.hpp"
#include "frontend/cli/terminal.hpp"

namespace tilesim::cli {

inline Format format_of(const Arguments& arguments) {
  return parse_name<Format>(arguments.format, "--format");
}

inline Job model_job(const Arguments& arguments) {
  std::vector<std::string> warnings;
  Job job = job_of(arguments, warnings);
  for (const std::string& warning : warnings) warn(warning);
  return job;
}

}  // namespace tilesim::cli
