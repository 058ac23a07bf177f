// A collective's time on the network.
#pragma once

#include "workloads/stack/stack.hpp"

namespace tilesim {

struct CollectiveTime {
  std::string_view algorithm;  // a literal, such as "ring_ll"
  // The two add up to the kernel's time on the device, as a profiler shows it, less the launch ramp.
  Seconds latency;   // handshakes and hops
  Seconds transfer;  // of the flows
  // Of one device.
  Bytes sent;
  Bytes memory_reads;
  Bytes memory_writes;
};

// The slowest group's, while all of them run. Starts the network worker, and throws sim::WorkerError if that
// fails. Safe on any thread.
CollectiveTime time_collective(const Collective& collective, const Device& device, const Stack& stack);

}  // namespace tilesim
