#include "workloads/run/step_cost.hpp"

namespace tilesim {

StepCost::StepCost(Run run, Setup setup)
    : setup_(std::move(setup)), run_(Workload(std::move(run), setup_).run()) {
  if (!run_.model) throw InputError("the cost of a step needs a model");
}

Outcome StepCost::operator()(std::vector<Sequences> batch) {
  if (batch.empty()) throw InputError("a step needs a sequence");
  run_.step.requests = std::move(batch);
  run_.conditions.kernels = &kernels_;
  std::vector<Choices> choices;
  return simulate_step(shard(*run_.model, run_.step, run_.precision, setup_.stack, run_.layout),
                       run_.step.phase == Phase::decode ? PipelineMode::decode : PipelineMode::prefill,
                       setup_.device, setup_.stack, run_.conditions, choices, {});
}

}  // namespace tilesim
