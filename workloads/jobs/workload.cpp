#include "workloads/jobs/workload.hpp"

#include <cmath>

#include "workloads/jobs/single_operator.hpp"

namespace tilesim {
namespace {

// Decode steps differ only in their context, and time is piecewise close to linear in that. So the steps are
// cut into runs, each simulated at its middle; runs are shortest where the context grows by the largest
// share.
std::vector<std::pair<Count, double>> sample_contexts(Count first, Count last) {
  constexpr double kRuns = 24;
  const double growth = std::pow(product(last + 1) / product(first), 1 / kRuns);
  const Count shortest = (last - first + 1) / static_cast<Count>(2 * kRuns);
  std::vector<std::pair<Count, double>> samples;
  for (Count from = first; from <= last;) {
    const auto length = std::max(shortest, static_cast<Count>(product(from) * (growth - 1))) | 1;
    const Count to = std::min(last, from + length - 1);
    samples.emplace_back((from + to) / 2, product(to - from + 1));
    from = to + 1;
  }
  return samples;
}

}  // namespace

Workload::Workload(Job job, const Hardware& hardware, const Stack& stack) : job_(std::move(job)) {
  if (!job_.conditions.launch) job_.conditions.launch = stack.launch;
  if (runs_model(job_.op)) {
    add_model_passes(hardware, stack);
    return;
  }
  job_.conditions.caller = Caller::benchmark;
  if (job_.pins != Mapping{}) job_.conditions.pins[job_.op] = job_.pins;
  passes_.push_back({operator_graph(job_, hardware, stack, warnings_)});
}

void Workload::add_model_passes(const Hardware& hardware, const Stack& stack) {
  if (!job_.model) throw InputError("{} needs 'model'", job_.op);
  if (job_.tp > 1) throw InputError("tp: runs on several devices are not modelled");
  const Model& model = *job_.model;
  Step& step = job_.step;
  step.layer = job_.op == "layer" || step.layer_index >= 0;
  if (job_.op == "generate") step.phase = Phase::generate;
  precision_ = resolve_precision(model, step, hardware);
  step.dtype = precision_.dtype;
  step.weight_dtype = precision_.weight_dtype;
  step.kv_dtype = precision_.kv_dtype;
  for (const auto& some : {model.notes, precision_.notes, step_warnings(model, step)}) {
    warnings_.insert(warnings_.end(), some.begin(), some.end());
  }
  passes_.push_back({build_graph(model, step, precision_, stack.fusion)});
  if (step.phase != Phase::generate || step.out_len == 1) return;

  const Count prompt = step.context + step.seq;
  for (const auto& [context, steps] : sample_contexts(prompt + 1, prompt + step.out_len - 1)) {
    Step decode = step;
    decode.phase = Phase::decode;
    decode.seq = context;
    decode.context = 0;
    passes_.push_back({build_graph(model, decode, precision_, stack.fusion), steps});
  }
}

Outcome Workload::run(const Device& device, const Stack& stack, bool hold_mappings) {
  require_devices(device.system, std::max<Count>(job_.keys.devices, 1));
  Outcome outcome;
  Cycles cycles;
  for (Pass& pass : passes_) {
    // Every decode step has the same GEMMs, so the first one's search serves them all.
    const bool later_decode = &pass - passes_.data() > 1;
    if (!hold_mappings)
      pass.choices =
          later_decode && job_.step.attention == AttentionAlgorithm::flash ? passes_[1].choices : Choices{};
    Result result = simulate(pass.graph, device, stack, job_.conditions, &pass.choices);
    cycles += result.total.time * result.clock * pass.weight;
    if (&pass == passes_.data()) {
      outcome.first_token = result.total.time;
      outcome.result = std::move(result);
      continue;
    }
    for (const OpResult& op : result.ops) outcome.result.add(op, pass.weight);
    outcome.result.clock = cycles / outcome.result.total.time;
  }
  return outcome;
}

Capacity Workload::capacity(const Hardware& hardware, const Stack& stack) const {
  const Workspace workspace = [&](const Operator& op) {
    return expand(op, stack, job_.conditions.caller).workspace;
  };
  const Bytes available = hardware.main_memory().capacity;
  if (job_.model) return capacity_of(*job_.model, job_.step, precision_, stack.fusion, available, workspace);
  const MemoryUse use = memory_use(passes_.front().graph, workspace);
  return {.use = use, .fits = use.total() <= available};
}

}  // namespace tilesim
