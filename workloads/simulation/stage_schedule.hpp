// Micro-batches passing through pipeline stages, as one graph of tasks.
#pragma once

#include <span>
#include <vector>

#include "support/units.hpp"

namespace tilesim {

struct MicroBatchTimes {
  std::vector<Seconds> stages;
  Seconds handover;  // between any two; it runs under the sender's next micro-batch
};

// From an empty pipeline to an empty one.
Seconds pipeline_latency(std::span<const MicroBatchTimes> micro_batches);

// Between steps that follow each other for ever. With `feeds_back`, a micro-batch needs its own last token.
Seconds pipeline_period(std::span<const MicroBatchTimes> micro_batches, bool feeds_back);

}  // namespace tilesim
