// SimGrid as an independent solver of max-min fair flows.
#pragma once

#include <span>
#include <vector>

#include "sim/task_graph.hpp"

namespace tilesim::sim {

// When each task of each graph ends, in seconds. The tasks are independent and use one of each resource for a
// unit of work. SimGrid's engine is a singleton, so a process can call this once.
std::vector<std::vector<double>> simgrid_ends(std::span<const TaskGraph> graphs);

}  // namespace tilesim::sim
