#include "workloads/run/step_cost.hpp"

#include "workloads/passes/sharding.hpp"

namespace tilesim {

StepCost::StepCost(Run run, Setup setup)
    : setup_(std::move(setup)), run_(Workload(std::move(run), setup_).run()) {
  if (!run_.model) throw InputError("the cost of a step needs a model");
}

ShardedStep StepCost::graphs(std::vector<Sequences> batch) {
  if (batch.empty()) throw InputError("a step needs a sequence");
  run_.step.requests = std::move(batch);
  return shard(*run_.model, run_.step, run_.precision, setup_.stack, run_.layout);
}

Outcome StepCost::operator()(std::vector<Sequences> batch) {
  run_.conditions.kernels = &kernels_;
  std::vector<Choices> choices;
  return simulate_step(graphs(std::move(batch)),
                       run_.step.phase == Phase::decode ? PipelineMode::decode : PipelineMode::prefill,
                       setup_.device, setup_.stack, run_.conditions, choices, {});
}

Outcome StepCost::verify(std::vector<Sequences> batch) {
  const Phase phase = std::exchange(run_.step.phase, Phase::decode);
  const Logits logits = std::exchange(run_.step.logits, Logits::all);
  Outcome outcome = (*this)(std::move(batch));
  run_.step.phase = phase;
  run_.step.logits = logits;
  return outcome;
}

Result StepCost::send(Bytes bytes, Count stride, Count world) const {
  const Layout pair{.pp = world / stride, .dp = stride};
  return simulate(stage_handover({bytes.value}, DType::int8, pair), setup_.device, setup_.stack,
                  {.launch = run_.conditions.launch});
}

}  // namespace tilesim
