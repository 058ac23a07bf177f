#include "workloads/jobs/workload.hpp"

#include <cmath>

#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/single_operator.hpp"
#include "workloads/simulation/task_limits.hpp"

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

// Each figure is checked as it is read, but figures that are extreme together may still overflow.
void require_finite(const Outcome& outcome) {
  const Figures& total = outcome.result.total;
  double sum = total.time.value + outcome.period.value + outcome.energy.value + total.flops.value +
               total.issued_flops.value + total.vector_flops.value + total.sent.value;
  for (std::size_t level = 0; level < total.reads.size(); ++level) sum += total.traffic(level).value;
  if (!std::isfinite(sum) || total.time <= Seconds{})
    throw InputError("its figures are too extreme to simulate");
}

}  // namespace

Workload::Workload(Job job, const Setup& setup) : job_(std::move(job)) {
  const Hardware& hardware = setup.device.hardware;
  const Stack& stack = setup.stack;
  if (!job_.conditions.launch) job_.conditions.launch = stack.launch;
  if (job_.file) {
    const WorkloadFile& file = *job_.file;
    check_workload(file, hardware);
    job_.conditions.caller = file.caller;
    job_.step.phase = file.phase;
    job_.layout = file.passes.front().step.layout;
    job_.keys.devices = file.devices;
    if (!file.arithmetic.empty()) job_.step.dtype = file.arithmetic.front().second;
    for (const auto& [step, weight] : file.passes) passes_.push_back({step, weight});
  } else if (runs_model(job_.op)) {
    settle_model(hardware);
    shard_passes(stack);
  } else {
    job_.conditions.caller = Caller::benchmark;
    if (job_.pins != Mapping{}) job_.conditions.pins[job_.op] = job_.pins;
    passes_.push_back({{.micro_batches = {{.graphs = {operator_graph(job_, hardware, stack, warnings_)}}}}});
  }
  check_pins();
  if (job_.model && job_.asked_layout.micro_batches == 0 && job_.layout.micro_batches > 1)
    choose_micro_batches(setup);
}

// More micro-batches keep more stages busy, but each reads the weights again.
void Workload::choose_micro_batches(const Setup& setup) {
  const Conditions asked = job_.conditions;
  job_.conditions.detail = Detail::folded;
  job_.conditions.inspect = false;
  const Count most = job_.layout.micro_batches;
  std::optional<std::pair<Seconds, Count>> best;
  for (Count parts = 1; parts < 2 * most; parts *= 2) {
    job_.layout.micro_batches = std::min(parts, most);
    shard_passes(setup.stack);
    const Seconds time = run(setup.device, setup.stack).result.total.time;
    if (!best || time <= best->first) best = {time, job_.layout.micro_batches};
  }
  job_.conditions = asked;
  job_.layout.micro_batches = best->second;
  shard_passes(setup.stack);
}

void Workload::check_pins() const {
  if (job_.conditions.pins.empty()) return;
  std::vector<std::string> names;
  for (const Pass& pass : passes_) {
    for (const OpGraph& graph : pass.step.micro_batches.front().graphs) {
      for (const Segment& segment : graph.segments) {
        for (const Operator& op : segment.ops) {
          if (std::ranges::count(names, op.name) == 0) names.push_back(op.name);
        }
      }
    }
  }
  for (const auto& pin : job_.conditions.pins) {
    if (std::ranges::count(names, pin.first) == 0)
      at_place("--map", [&] { throw unknown_name("operator", pin.first, names); });
  }
}

void Workload::settle_layout() {
  Layout& layout = job_.layout;
  job_.asked_layout = layout;
  check_layout(layout, *job_.model);
  if (job_.step.layer && layout.pp > 1)
    throw InputError("pp: one layer has no pipeline; leave out --pp or --layer");
  const Count possible = micro_batches_of(job_.step, layout);
  if (layout.micro_batches > possible) {
    throw InputError("micro_batches: {} are more than a replica's batch of {}; {} would work",
                     layout.micro_batches, possible,
                     possible == 1 ? "only 1" : fmt::format("1 to {}", possible));
  }
  layout.micro_batches = possible;
  if (const Count batch = count_of(sequences_of(job_.step)); batch < layout.dp)
    warnings_.push_back(
        fmt::format("dp {}: a batch of {} leaves some replicas without a sequence", layout.dp, batch));
  refusal_ = cut_scale_blocks(layout, *job_.model, job_.precision);
  if (!refusal_.empty()) warnings_.push_back(refusal_);
}

void Workload::settle_model(const Hardware& hardware) {
  if (!job_.model) throw InputError("{} needs 'model'", job_.op);

  const Model& model = *job_.model;
  Step& step = job_.step;
  step.layer = job_.op == "layer" || step.layer_index >= 0;
  if (job_.op == "generate") step.phase = Phase::generate;
  job_.precision = resolve_precision(model, step, hardware);
  step.dtype = job_.precision.dtype;
  step.weight_dtype = job_.precision.weight_dtype;
  step.kv_dtype = job_.precision.kv_dtype;
  for (const auto& some : {model.notes, job_.precision.notes, step_warnings(model, step)}) {
    warnings_.insert(warnings_.end(), some.begin(), some.end());
  }
  // The default passes in silence, since a run's `inputs` list it.
  if (step.out_len != Step{}.out_len && step.phase != Phase::generate)
    warnings_.emplace_back("--out-len counts only with --phase generate");
  settle_layout();
}

void Workload::shard_passes(const Stack& stack) {
  const Step& step = job_.step;
  const auto add = [&](const Step& one, double weight) {
    passes_.push_back({shard(*job_.model, one, job_.precision, stack, job_.layout), weight});
  };
  passes_.clear();
  add(step, 1);
  if (step.phase != Phase::generate || step.out_len == 1) return;

  // Each sequence grows from its own prompt, and the longest sets the samples.
  const std::vector<Sequences> prompts = sequences_of(step);
  const Count longest = std::ranges::max(prompts, {}, &Sequences::kv_len).kv_len;
  Step decode = step;
  decode.phase = Phase::decode;
  for (const auto& [context, steps] : sample_contexts(longest + 1, longest + step.out_len - 1)) {
    decode.requests = prompts;
    for (Sequences& equal : decode.requests) equal = {equal.count, 1, equal.kv_len + context - longest};
    add(decode, steps);
  }
}

void Workload::check_detail(const Device& device, const Stack& stack) const {
  std::vector<const OpGraph*> graphs;
  for (const Pass& pass : passes_) {
    for (const MicroBatches& equal : pass.step.micro_batches) {
      for (const OpGraph& graph : equal.graphs) graphs.push_back(&graph);
    }
  }
  check_task_limits(graphs, device, stack, job_.conditions);
}

Outcome Workload::run(const Device& device, const Stack& stack, bool hold_mappings, Progress progress) {
  require_devices(device.system, devices_of(job_));
  if (job_.conditions.detail != Detail::folded) check_detail(device, stack);
  const bool decodes_alike =
      job_.file ? job_.file->decodes_alike : job_.step.attention == AttentionAlgorithm::flash;
  Outcome outcome;
  for (std::size_t index = 0; index < passes_.size(); ++index) {
    Pass& pass = passes_[index];
    // Every decode step has the same GEMMs, so the first one's search serves them all.
    if (!hold_mappings) pass.choices.clear();
    if (!hold_mappings && index > 1 && decodes_alike) pass.choices = passes_[1].choices;
    const Rhythm rhythm = index > 0                          ? Rhythm::decoding
                          : job_.step.phase == Phase::decode ? Rhythm::decode
                                                             : Rhythm::prefill;
    Outcome one = simulate_step(pass.step, rhythm, device, stack, job_.conditions, pass.choices,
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
