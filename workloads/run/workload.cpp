#include "workloads/run/workload.hpp"

#include <cmath>

#include "hw_models/devices/hardware_file.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/models/vision.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/ops/registry/registry.hpp"
#include "workloads/run/module.hpp"
#include "workloads/run/training_step.hpp"

namespace tilesim {
namespace {

// Decode steps differ only in their context, and time is piecewise close to linear in that. So the steps are
// cut into runs, each simulated at its middle; runs are shortest where the context grows by the largest
// share.
std::vector<std::pair<Count, double>> sample_contexts(Count first, Count last) {
  constexpr double kRuns = 24;
  const double growth = std::pow(as_double(last + 1) / as_double(first), 1 / kRuns);
  const Count shortest = (last - first + 1) / static_cast<Count>(2 * kRuns);
  std::vector<std::pair<Count, double>> samples;
  for (Count from = first; from <= last;) {
    const auto length = std::max(shortest, static_cast<Count>(as_double(from) * (growth - 1))) | 1;
    const Count to = std::min(last, from + length - 1);
    samples.emplace_back((from + to) / 2, as_double(to - from + 1));
    from = to + 1;
  }
  return samples;
}

// Throws InputError, with the place in the file, if the device lacks what the workload needs.
void check_workload(const WorkloadFile& file, const Hardware& hardware) {
  at_place(file.path, [&] {
    for (const auto& needed : file.needs.arithmetic)
      at_place(needed.first, [&] { require_arithmetic(hardware, needed.second); });
    for (const auto& placed : file.needs.homes)
      at_place(placed.first, [&] { shares_of(placed.second, hardware); });
    for (const auto& [kernel, footprint] : file.needs.footprints) {
      if (occupancy(hardware, footprint).blocks == 0)
        throw InputError("{} does not fit a core: it {}", kernel, explain_misfit(hardware, footprint));
    }
  });
}

void require_room(const Model& model, const Layout& layout, const System& system) {
  constexpr std::size_t kMostListed = 6;
  try {
    require_devices(system, layout.devices());
  } catch (const InputError& error) {
    std::vector<std::string> fitting;
    std::vector<Layout> others = layouts_of(model, most_devices(system)).layouts;
    // Those that are nearest to what was asked come first.
    std::ranges::stable_sort(others, {}, [&](const Layout& other) {
      return std::tuple(std::abs(other.tp - layout.tp), std::abs(other.pp - layout.pp),
                        std::abs(other.ep - layout.ep));
    });
    for (const Layout& other : std::span(others).first(std::min(others.size(), kMostListed)))
      fitting.push_back(fmt::format("tp {} pp {} dp {}{}", other.tp, other.pp, other.dp,
                                    other.ep > 1 ? fmt::format(" ep {}", other.ep) : ""));
    throw InputError("{}. It holds these layouts: {}", error.what(), join(fitting, "; "));
  }
}

}  // namespace

Workload::Workload(Run run, const Setup& setup) : run_(std::move(run)) {
  const Hardware& hardware = setup.device.hardware;
  const Stack& stack = setup.stack;
  if (!run_.conditions.launch) run_.conditions.launch = stack.launch;
  if (run_.file) {
    open_file(setup);
  } else if (run_.service) {
    settle_model(hardware);
    // The server checks its own pools, against the lengths that its requests really have.
    warnings_.clear();
    return;
  } else if (runs_model(run_.op)) {
    settle_model(hardware);
    require_room(run_.model.value(), run_.layout, setup.device.system);
    if (run_.step.phase != Phase::train) shard_passes(stack);
  } else {
    build_operator(setup);
  }
  if (run_.step.phase == Phase::train)
    training_ = std::make_shared<const TrainingStep>(build_training_step(run_, stack));
  check_pins();
  if (run_.model && !training_ && run_.asked_layout.micro_batches == 0 && run_.layout.micro_batches > 1)
    choose_micro_batches(setup);
}

void Workload::open_file(const Setup& setup) {
  const WorkloadFile& file = *run_.file;
  const Hardware& hardware = setup.device.hardware;
  const bool trains = run_.step.phase == Phase::train;
  warnings_ = file.notes;
  if (!run_.step.dtype) check_workload(file, hardware);
  run_.conditions.caller = trains ? Caller::model : file.caller;
  if (!file.is_module && !trains) {
    run_.step.phase = file.phase;
    run_.layout = file.passes.front().step.layout;
    run_.devices = file.needs.devices;
    if (!file.needs.arithmetic.empty()) run_.step.dtype = file.needs.arithmetic.front().second;
    for (const auto& [step, weight] : file.passes) passes_.push_back({step, weight});
    return;
  }
  settle_file(run_, hardware);
  if (run_.layout.tp > 1 && !file.split_note.empty()) warnings_.push_back(file.split_note);
  if (run_.layout.devices() > limits::kDevices)
    throw InputError("tp x dp: {} devices are more than the limit, {}", run_.layout.devices(),
                     limits::kDevices);
  run_.devices = std::max(file.needs.devices, run_.layout.devices());
  if (trains) return settle_training(run_);
  const Count own = ceil_div(run_.step.batch, run_.layout.dp);
  passes_.push_back({{.layout = run_.layout,
                      .micro_batches = {{.graphs = {module_graph(run_, own, run_.layout, setup.stack.fusion,
                                                                 setup.stack)}}}}});
}

void Workload::build_operator(const Setup& setup) {
  OpKeys& keys = run_.keys;
  run_.conditions.caller = Caller::benchmark;
  if (keys.pins != Mapping{}) run_.conditions.pins[run_.op] = keys.pins;
  SingleOperator alone{operator_type(run_.op), keys,        setup.device.hardware,
                       setup.device.system,    setup.stack, warnings_};
  alone.type.build(alone);
  run_.devices = alone.devices;
  run_.has_pattern = alone.has_pattern;
  std::tie(run_.step.dtype, run_.step.weight_dtype, run_.step.kv_dtype) =
      std::tie(keys.dtype, keys.weight_dtype, keys.kv_dtype);
  passes_.push_back({{.micro_batches = {{.graphs = {std::move(alone.graph)}}}}});
}

// More micro-batches keep more stages busy, but each reads the weights again.
void Workload::choose_micro_batches(const Setup& setup) {
  const Conditions asked = run_.conditions;
  run_.conditions.detail = Detail::folded;
  run_.conditions.inspect = false;
  const Count most = run_.layout.micro_batches;
  std::optional<std::pair<Seconds, Count>> best;
  for (Count parts = 1; parts < 2 * most; parts *= 2) {
    run_.layout.micro_batches = std::min(parts, most);
    shard_passes(setup.stack);
    const Seconds time = simulate(setup.device, setup.stack).result.total.time;
    if (!best || time <= best->first) best = {time, run_.layout.micro_batches};
  }
  run_.conditions = asked;
  run_.layout.micro_batches = best->second;
  shard_passes(setup.stack);
}

void Workload::check_pins() const {
  if (run_.conditions.pins.empty()) return;
  std::vector<std::string> names;
  for (const OpGraph* graph : graphs()) {
    for (const Segment& segment : graph->segments) {
      for (const Operator& op : segment.ops) {
        if (std::ranges::count(names, op.name) == 0) names.push_back(op.name);
      }
    }
  }
  for (const auto& pin : run_.conditions.pins) {
    if (std::ranges::count(names, pin.first) == 0)
      at_place("--map", [&] { throw unknown_name("operator", pin.first, names); });
  }
}

void Workload::settle_layout() {
  Layout& layout = run_.layout;
  run_.asked_layout = layout;
  run_.devices = layout.devices();
  check_layout(layout, *run_.model);
  if (layout.cp > 1 && (run_.step.pattern || run_.step.images > 0))
    throw InputError("cp: is not modelled with {}", run_.step.pattern ? "--pattern" : "--images");
  if (run_.step.layer && layout.pp > 1)
    throw InputError("pp: one layer has no pipeline; leave out --pp or --layer");
  if (run_.step.phase == Phase::train) return settle_training(run_);
  if (layout.micro_batches > limits::kMicroBatches)
    throw InputError("micro_batches: must be at most {}, not {}", limits::kMicroBatches,
                     layout.micro_batches);
  const Count possible = micro_batches_of(run_.step, layout);
  if (layout.micro_batches > possible) {
    throw InputError("micro_batches: {} are more than a replica's batch of {}; {} would work",
                     layout.micro_batches, possible,
                     possible == 1 ? "only 1" : fmt::format("1 to {}", possible));
  }
  layout.micro_batches = possible;
  if (const Count batch = count_of(sequences_of(run_.step)); batch < layout.dp)
    warnings_.push_back(
        fmt::format("dp {}: a batch of {} leaves some replicas without a sequence", layout.dp, batch));
  refusal_ = cut_scale_blocks(layout, *run_.model, run_.precision);
  if (!refusal_.empty()) warnings_.push_back(refusal_);
}

void Workload::ignore_training_keys() {
  if (std::ranges::none_of(run_.spec.options, is_training_key, &Setting::first)) return;
  Run plain;
  Fields given;
  Fields defaults;
  add_fields(given, run_.training, run_.layout);
  add_fields(defaults, plain.training, plain.layout);
  for (const Field& field : given.all()) {
    if (field.print() != defaults.find(field.key)->print())
      warnings_.push_back(fmt::format("{} counts only with --phase train", field.key));
  }
  run_.layout.sequence_parallel = false;
}

void Workload::settle_model(const Hardware& hardware) {
  if (!run_.model) throw InputError("{} needs 'model'", run_.op);

  Step& step = run_.step;
  // A checkpoint was quantised after its training.
  if (step.phase == Phase::train) run_.model->quantization = {};
  const Model& model = *run_.model;
  step.layer = run_.op == "layer" || step.layer_index >= 0;
  run_.has_pattern = step.pattern != nullptr;
  step.image_tokens = image_tokens(model, step);
  if (step.images > 0 && !step.requests.empty())
    throw InputError("images: cannot go with --requests; give --batch and --seq");
  run_.precision = resolve_precision(model, step, hardware);
  step.dtype = run_.precision.dtype;
  step.weight_dtype = run_.precision.weight_dtype;
  step.kv_dtype = run_.precision.kv_dtype;
  for (const auto& some : {model.notes, run_.precision.notes, step_warnings(model, step)}) {
    warnings_.insert(warnings_.end(), some.begin(), some.end());
  }
  // The default passes in silence, since a run's `inputs` list it.
  if (step.out_len != Step{}.out_len && step.phase != Phase::generate)
    warnings_.emplace_back("--out-len counts only with --phase generate");
  if (step.phase != Phase::train) ignore_training_keys();
  settle_layout();
}

void Workload::shard_passes(const Stack& stack) {
  const Step& step = run_.step;
  const auto add = [&](const Step& one, double weight) {
    passes_.push_back({shard(*run_.model, one, run_.precision, stack, run_.layout), weight});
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

std::vector<const OpGraph*> Workload::graphs() const {
  std::vector<const OpGraph*> graphs;
  for (const TrainedPart& part : training_ ? std::span(training_->kinds) : std::span<const TrainedPart>())
    graphs.insert(graphs.end(), {&part.forward, &part.backward, &part.update});
  for (const Pass& pass : passes_) {
    for (const MicroBatches& equal : pass.step.micro_batches) {
      for (const OpGraph& graph : equal.graphs) graphs.push_back(&graph);
    }
  }
  return graphs;
}

}  // namespace tilesim
