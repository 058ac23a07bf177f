// One device's launches, timed: each kernel by itself, then all on their streams, at the clock that the power
// limit allows.
#pragma once

#include <limits>
#include <memory>

#include "hw_models/kernel/metrics.hpp"
#include "hw_models/kernel/planned_kernel.hpp"
#include "hw_models/machine/launch_queue.hpp"
#include "hw_models/machine/link_classes.hpp"
#include "support/progress.hpp"

namespace tilesim {

// Of one launch, with the device to itself.
struct KernelTiming {
  BlockCost cost;
  Seconds running;
  std::size_t tasks = 0;                                    // that the engine ran
  std::shared_ptr<const KernelTraffic> observed = nullptr;  // where caches with real state decided it
};

// A kernel with all that depends on neither its neighbours nor the power limit.
struct CompiledKernel {
  // `activity` is how much its data switches, against random data.
  CompiledKernel(PlannedKernel&& placed, const Device& device, double activity);

  PlannedKernel planned;
  std::shared_ptr<const Device>
      in_memory;  // the units that run it, if those are a memory's and not the cores
  Metrics work;
  KernelTiming at_full_clock;                        // at `folded`
  mutable std::vector<KernelTiming> at_clock_steps;  // those that a governor with a `clock_step` has tried
};

struct Launch {
  std::shared_ptr<const CompiledKernel> kernel;  // none for a collective
  Communication communication = {};
  QueuedKernel queued = {};  // the host's time, the stream and the accesses; running it fills in the rest
  LinkShares links = {1};
  // It runs in the kernel of the collective before it, on rows that are on the chip.
  bool in_collective = false;
};

// What a program runs among.
struct HostContext {
  Seconds closing;                                           // the host's work once the device is done
  bool closing_is_apart = true;                              // if not, it counts with the first launch
  Seconds calling;                                           // the host's work before the first launch
  bool steady = false;                                       // the same work has just run, and will again
  double repeats = std::numeric_limits<double>::infinity();  // in a row, which the power governor sees
  double activity = 1;
};

struct Program {
  // The launches before `end` that no earlier segment has.
  struct Segment {
    std::size_t end;
    double repeats;
  };
  std::vector<Launch> launches;
  std::vector<Segment> segments;
  LaunchMode mode = LaunchMode::graph;
  Count copies = 1;
  Bytes prefetch_buffer;
  Seconds sustained;         // for which it is repeated without a pause, where that is known
  Hertz clock_step;          // 0 for any clock. With steps, a kernel that runs again is timed once at each
  double slowest_clock = 1;  // of the devices that run it in step, as a share of this one's
  HostContext host_context;
};

struct TimedLaunch {
  KernelTiming timing;
  double count = 0;
  Metrics metrics;  // for all `count` together, with energy still at the reference voltage
};

struct TimedProgram {
  Hertz clock;
  std::vector<TimedLaunch> launches;
  LaunchQueue queue;
  Seconds straggling;  // by which the slowest device takes longer
};

TimedProgram run_program(const Program& program, const Device& device, Detail detail, Progress progress = {});

}  // namespace tilesim
