// A whole step on all its devices.
#pragma once

#include "workloads/compile/simulate.hpp"
#include "workloads/run/served.hpp"
#include "workloads/run/step_sharding.hpp"
#include "workloads/run/training.hpp"

namespace tilesim {

struct StageResult {
  LayerRange layers;
  Seconds busy;
};

// What comes before a step.
enum class PipelineMode {
  prefill,   // nothing; steps that follow are independent
  decode,    // nothing; steps that follow need its tokens
  decoding,  // other decode steps, which have filled the pipeline
};

// A ShardedStep, with each graph as it was simulated.
struct InspectedStep {
  struct MicroBatches {
    Count count = 1;
    std::vector<std::shared_ptr<const InspectedGraph>> graphs;
    std::shared_ptr<const InspectedGraph> handover = {};
  };
  std::vector<StageLayers> stages;
  std::vector<MicroBatches> micro_batches;
  std::size_t busiest_kind = 0;
  PipelineMode mode = PipelineMode::prefill;
  double weight = 1;           // the steps of a generation that it stands for
  const char* name = nullptr;  // of a part of a training step

  const char* title() const {
    return name != nullptr ? name : mode == PipelineMode::prefill ? "prefill" : "decode";
  }
};

struct Outcome {
  Result result;        // of the busiest device, whose idle time in a pipeline is among the operators
  Seconds first_token;  // of phase generate
  Seconds period;       // between such steps, when they follow each other and keep a pipeline full
  Joules energy;        // of all the devices
  std::vector<StageResult> stages;
  std::vector<InspectedStep> inspected;
  // Of a server, whose result is that of a mean device of the pool that decodes.
  std::shared_ptr<const Served> served = {};
  Seconds served_metric = {};
  std::shared_ptr<const Trained> trained = {};

  // The time by which it is compared with a measurement or with another run.
  Seconds compared_time() const { return served ? served_metric : result.total.time; }
};

// Its totals, with that time.
inline Metrics compared_metrics(const Outcome& outcome) {
  Metrics total = outcome.result.total;
  total.time = outcome.compared_time();
  return total;
}

// `choices` keeps the GEMMs' mappings of each graph, as for `simulate`.
Outcome simulate_step(const ShardedStep& step, PipelineMode mode, const Device& device, const Stack& stack,
                      const Conditions& conditions, std::vector<Choices>& choices, Progress progress);

}  // namespace tilesim
