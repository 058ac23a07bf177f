// Micro-batches passing through pipeline stages. Each stage is a device of the machine, with a stream for its
// work and one for its sends.
#pragma once

#include <span>
#include <vector>

#include "hw_models/machine/machine.hpp"

namespace tilesim {

struct MicroBatchTimes {
  std::vector<Seconds> stages;
  Seconds handover;  // between any two; it runs under the sender's next micro-batch
};

struct StageTask {
  int step = 0;
  std::size_t micro_batch = 0;
  std::size_t stage = 0;
  bool send = false;  // from that stage to the next, whose task follows it
};

struct StageGraph {
  Machine machine;
  std::vector<StageTask> tasks;
  std::vector<sim::TaskId> lasts;  // of each step
};

// With `feeds_back`, a micro-batch needs its own last token.
StageGraph lower_stages(std::span<const MicroBatchTimes> micro_batches, int steps, bool feeds_back);

// From an empty pipeline to an empty one.
Seconds pipeline_latency(std::span<const MicroBatchTimes> micro_batches);

// Between steps that follow each other for ever.
Seconds pipeline_period(std::span<const MicroBatchTimes> micro_batches, bool feeds_back);

}  // namespace tilesim
