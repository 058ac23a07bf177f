// A collective's time on the network.
#pragma once
#include "workloads/ops/collective/collective.hpp"

namespace tilesim {

// The slowest group's, while all of them run. Starts the network worker, and throws sim::WorkerError if that
// fails. Safe on any thread.
Communication time_collective(const Collective& collective, const Device& device, const Stack& stack);

}  // namespace tilesim
