// A training step as the graphs that its devices run.
#pragma once

#include "workloads/run/run.hpp"
#include "workloads/run/simulate_step.hpp"

namespace tilesim {

// Parts of a model that have the same layers share one.
struct TrainedPart {
  OpGraph forward;
  OpGraph backward;
  std::optional<OpGraph>
      first_forward;  // where the step's first and last passes have collectives of their own
  std::optional<OpGraph> last_backward;
  OpGraph reduction;  // these two may have no operators
  OpGraph update;
  MemoryUse state;
  MemoryUse gathered;
  Bytes saved;
  Bytes working;  // the most activations that a pass holds besides
};

struct TrainingStep {
  Layout layout;
  Pipelining pipelining;
  std::vector<StageLayers> parts;  // in the model's order
  std::vector<TrainedPart> kinds;
  OpGraph handover;
  Flops model_flops;
  double allocator_slack = 0;
  DType dtype = DType::bf16;  // of the peak that its utilisation is of
};

// Fills in the run's micro-batches. Throws InputError, with what would work, for a batch that the layout does
// not divide.
void settle_training(Run& run);

// Of a settled run, of a model or of a file's one graph.
TrainingStep build_training_step(const Run& run, const Stack& stack);

// Of the fullest device, at its fullest.
MemoryUse memory_use(const TrainingStep& step);

Outcome simulate_training(const TrainingStep& step, const Device& device, const Stack& stack,
                          Conditions conditions, Progress progress);

}  // namespace tilesim
