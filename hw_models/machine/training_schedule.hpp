// Forward and backward passes of micro-batches through a pipeline, in the order of 1F1B. A device that has
// several chunks of the model takes them in Megatron's interleaved order.
#pragma once

#include "hw_models/machine/machine.hpp"

namespace tilesim {

struct Pipelining {
  std::size_t stages = 1;
  std::size_t chunks = 1;  // of each stage. Chunk c of stage s is part c x stages + s of the model
  Count micro_batches = 1;
};

struct ScheduledPass {
  std::size_t stage = 0;
  std::size_t part = 0;  // of the model
  Count micro_batch = 0;
  bool backward = false;
  Seconds start = {};
  Seconds end = {};
};

// One stage's passes, in order and not yet timed.
std::vector<ScheduledPass> passes_of(const Pipelining& pipelining, std::size_t stage);

// A pipeline is steady once it has filled, so this one has the same start and end, with whole rounds left
// out.
Pipelining shortened(Pipelining pipelining);

struct PartTimes {
  Seconds first_forward;
  Seconds forward;
  Seconds backward;
  Seconds last_backward;
};

struct TrainingSchedule {
  std::vector<ScheduledPass> passes;  // of the shortened pipeline
  std::vector<Seconds> ends;          // of each stage's last pass in that one
  Seconds left_out;                   // by which the whole one is longer
};

// A send runs beside its sender's next pass.
TrainingSchedule run_training_schedule(const Pipelining& pipelining, std::span<const PartTimes> parts,
                                       Seconds send);

}  // namespace tilesim
