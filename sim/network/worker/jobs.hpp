// The worker's jobs, from a request's body to an answer's. Each may run once in a process, and may abort it.
#pragma once

#include <string>

namespace tilesim::sim {

std::string drain_job(const std::string& request);
std::string routes_job(const std::string& request);

}  // namespace tilesim::sim
