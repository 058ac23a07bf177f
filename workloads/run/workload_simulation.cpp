// Runs a workload's passes, and adds them up.
#include <cmath>

#include "workloads/compile/task_limits.hpp"
#include "workloads/run/service.hpp"
#include "workloads/run/training_step.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {
namespace {

// Each figure is checked as it is read, but figures that are extreme together may still overflow.
void require_finite(const Outcome& outcome) {
  const Metrics& total = outcome.result.total;
  double sum = total.time.value + outcome.period.value + outcome.energy.value + total.flops.value +
               total.issued_flops.value + total.vector_flops.value + total.sent.value;
  for (std::size_t level = 0; level < total.reads.size(); ++level) sum += total.traffic(level).value;
  if (!std::isfinite(sum) || total.time <= Seconds{})
    throw InputError("its figures are too extreme to simulate");
}

}  // namespace

Outcome Workload::simulate(const Device& device, const Stack& stack, bool hold_mappings, Progress progress) {
  if (run_.service) {
    Outcome outcome = run_.service->serve(run_, {device, stack}, progress);
    run_.devices = outcome.served->devices;
    require_finite(outcome);
    return outcome;
  }
  require_devices(device.system, run_.devices);
  if (run_.conditions.detail != Detail::folded) check_task_limits(graphs(), device, stack, run_.conditions);
  if (training_) {
    Outcome outcome = simulate_training(*training_, device, stack, run_.conditions, progress);
    require_finite(outcome);
    return outcome;
  }
  Outcome outcome;
  for (std::size_t index = 0; index < passes_.size(); ++index) {
    Pass& pass = passes_[index];
    // Decode steps mostly have the same GEMMs, so the first one's search serves them all.
    if (!hold_mappings) pass.choices.clear();
    if (!hold_mappings && index > 1) pass.choices = passes_[1].choices;
    const PipelineMode mode = index > 0                          ? PipelineMode::decoding
                              : run_.step.phase == Phase::decode ? PipelineMode::decode
                                                                 : PipelineMode::prefill;
    Outcome one = simulate_step(pass.step, mode, device, stack, run_.conditions, pass.choices,
                                progress.part(index, passes_.size()));
    if (index == 0) {
      outcome = std::move(one);
      outcome.first_token = outcome.result.total.time;
      continue;
    }
    outcome.result.add(one.result, pass.weight);
    for (InspectedStep& step : one.inspected)
      outcome.inspected.emplace_back(std::move(step)).weight = pass.weight;
    outcome.period += one.period * pass.weight;
    outcome.energy += one.energy * pass.weight;
    for (std::size_t stage = 0; stage < one.stages.size(); ++stage)
      outcome.stages[stage].busy += one.stages[stage].busy * pass.weight;
  }
  require_finite(outcome);
  return outcome;
}

}  // namespace tilesim
