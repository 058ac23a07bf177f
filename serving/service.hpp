// A served run's requests and deployment, from the names and numbers that a user gave.
#pragma once

#include "workloads/run/run.hpp"
#include "workloads/run/service.hpp"

namespace tilesim::serving {

// Fills in the load's defaults, and reads the files that it names. Throws InputError if its keys contradict
// each other.
std::shared_ptr<const Service> open_service(Run& run, const Sources& sources,
                                            std::vector<std::string>& warnings);

}  // namespace tilesim::serving
