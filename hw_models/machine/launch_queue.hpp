// The host launching kernels and collectives, and one device of the machine running them.
#pragma once

#include <limits>
#include <vector>

#include "hw_models/kernel/residency.hpp"
#include "hw_models/machine/machine.hpp"

namespace tilesim {

// Engines run a model on the first stream, and may give its collectives one of their own. Any later ones are
// a user's: they start with each repeat of a segment, and end with it.
inline constexpr std::size_t kMainStream = 0;
inline constexpr std::size_t kCollectiveStream = 1;

// A copy from the tiers into the prefetch buffer, which holds it until its kernel ends.
struct Prefetch {
  Bytes bytes;
  Seconds latency;
  PerSharedLevel<Seconds> busy{};
};

// Launches on different streams keep their order only where one writes a tensor that the other uses.
struct TensorAccess {
  TensorId tensor = 0;
  bool write = false;
};

struct QueuedKernel {
  Seconds host;    // to launch it
  Seconds device;  // to run it alone, with the gap before it
  bool collective = false;
  std::size_t stream = kMainStream;
  std::vector<TensorAccess> accesses = {};
  Load load{};
  Prefetch prefetch = {};
};

// Launches that are made `repeats` times in a row.
struct QueuedSegment {
  std::vector<QueuedKernel> kernels;
  double repeats = 1;
};

struct LaunchQueue {
  std::vector<QueuedSegment> segments;
  Seconds closing;           // the host's own work once the device is done
  bool steady_only = false;  // the first pass counts as a later one: the work is one of many calls in a row
  Count copies = 1;          // of the work, which take turns from one collective to the next
  Bytes buffer;              // for prefetch; 0 where no launch has any
};

// A queue, submitted to a machine. A segment is run until it is steady, which takes up to three passes, and
// each pass stands for some of its repeats. Prefetch can run many repeats ahead, so with it each is run.
struct Submission {
  // The machine's streams. The queue's own follow, from kFirstDevice.
  static constexpr Machine::StreamId kHost = 0, kCopy = 1, kFirstDevice = 2;
  static constexpr std::size_t kNoLaunch = std::numeric_limits<std::size_t>::max();

  struct Task {
    std::size_t launch;  // numbered through all the segments, with the closing last
    double weight;
    sim::TaskId host = sim::kNone;
    sim::TaskId prefetch = sim::kNone;
  };
  struct Pass {
    std::size_t segment = 0;
    double weight = 0;
    sim::TaskId end = 0;            // of its tasks
    sim::TaskId last = sim::kNone;  // on the main stream
  };

  Machine machine;
  std::vector<Task> tasks;  // one for each of the machine's
  std::vector<Pass> passes;
  std::size_t launches = 0;
};
Submission submit(const LaunchQueue& queue);

// Of one launch, over all its repeats and copies.
struct QueuedTime {
  Seconds added;      // to the whole
  Seconds contended;  // by which it ran longer, for sharing the device with another stream
  Seconds stalled;    // waiting for its prefetch
};

// One for each launch, in order, and one for the closing. The host runs ahead where it can, and the device
// idles where it cannot.
std::vector<QueuedTime> run_launch_queue(const LaunchQueue& queue);

}  // namespace tilesim
