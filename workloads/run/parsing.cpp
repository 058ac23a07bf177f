// From the words of a run to its values. Every front end comes through here.
#include <algorithm>

#include "workloads/files/workload_file.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

namespace {

void add_pins(Run& run, const RunSpec& spec) {
  for (const std::string& text : spec.map) {
    at_place("--map", [&] {
      const auto [name, value] = parse_setting(text);
      const std::size_t dot = name.rfind('.');
      if (dot == std::string::npos) throw InputError("'{}' is not OP.KEY=VALUE", text);
      const std::string op = name.substr(0, dot);
      fields_of(op == run.op && !run.file ? run.keys.pins : run.conditions.pins[op])
          .set(name.substr(dot + 1), value);
    });
  }
}

// Only --set scales: a run's figures have nothing to be a multiple of.
void set_key(const Fields& fields, const std::string& key, const std::string& text) {
  if (parse_scale(text)) throw InputError("{}: '{}' is not a number", key, text);
  fields.set(key, text);
}

bool given(const RunSpec& spec, std::string_view key) {
  return std::ranges::count(spec.options, key, &Setting::first) > 0;
}

bool asks_training(const RunSpec& spec) {
  const auto phase = std::ranges::find(spec.options, "phase", &Setting::first);
  return phase != spec.options.end() && lower(trim(phase->second)) == name_of(Phase::train);
}

void refuse_misplaced(const std::string& key, const Run& run) {
  Run other{.op = run.op == kServeOp ? "step" : kServeOp};
  if (fields_of(other).find(key) == nullptr) return;
  if (run.op == kServeOp)
    throw InputError("{}: does not go with a server's load, whose scheduler forms the steps", key);
  throw InputError("{}: is a setting of a server; give it a load with concurrency, rate or arrivals", key);
}

Run model_run(const RunSpec& spec, const Sources& sources, std::vector<std::string>& warnings) {
  if (spec.model.empty() && !spec.unnamed_model) throw InputError("needs --model or --workload; see --help");
  const bool serves = is_served(spec);
  if (serves && (spec.layer || !spec.requests.empty()))
    throw InputError("{}: does not go with a server's load", spec.layer ? "layer" : "requests");
  Run run{.op = serves ? kServeOp : spec.layer ? "layer" : "step", .model = model_of(spec, sources)};
  if (serves) run.step.routing = Routing::typical;
  const Fields fields = fields_of(run, &spec.options);
  for (const auto& [key, text] : spec.options) {
    if (fields.find(key) == nullptr && is_run_key(key)) refuse_misplaced(key, run);
    set_key(fields, key, text);
  }
  if (!spec.requests.empty()) {
    for (const char* key : {"batch", "seq", "context"}) {
      if (given(spec, key)) throw InputError("--requests gives the whole batch, so leave out --{}", key);
    }
    run.step.requests = sources.requests(spec.requests, warnings);
  }
  return run;
}

Run operator_run(const RunSpec& spec) {
  Run run{.op = lower(spec.op)};
  if (runs_model(run.op)) throw InputError("'{}' runs a model; use tilesim run", run.op);
  if (run.op == kFileOp) throw InputError("'{}' is no operator; use tilesim run --workload FILE", run.op);
  if (!model_settings(spec.changes()).empty()) throw InputError("--set: a kernel has no model to change");
  const Settings& settings = spec.options;
  const Fields fields = fields_of(run);
  for (const auto& [key, text] : settings) {
    if (std::ranges::count(settings, key, &Setting::first) > 1) throw InputError("{}: is given twice", key);
    at_place(run.op, [&, &name = key, &value = text] { set_key(fields, name, value); });
  }
  return run;
}

Run file_run(const RunSpec& spec, const Sources& sources) {
  for (const auto& [key, present] : {std::pair{"model", !spec.model.empty()},
                                     {"op", !spec.op.empty()},
                                     {"layer", spec.layer},
                                     {"requests", !spec.requests.empty()}}) {
    if (present) throw InputError("{}: does not go with a workload file, which lists its own operators", key);
  }
  if (!model_settings(spec.changes()).empty())
    throw InputError("--set: a workload file has no model to change");
  Run run{.op = kFileOp, .file = sources.workload(spec.workload)};
  if (asks_training(spec)) run.step.phase = Phase::train;
  const Fields fields = fields_of(run);
  for (const auto& [key, text] : run.file->conditions) {
    if (!given(spec, key)) fields.set(key, text);
  }
  for (const auto& [key, text] : spec.options) {
    if (key == "phase" && run.file->is_module && lower(trim(text)) == "prefill") continue;
    if (fields.find(key) == nullptr)
      throw InputError("{}: does not go with a workload file, whose operators are fixed; edit the file", key);
    set_key(fields, key, text);
  }
  run.conditions.pins = run.file->pins;
  return run;
}

}  // namespace

std::string stack_named(const RunSpec& spec) {
  return !spec.stack.empty() ? spec.stack : std::string(asks_training(spec) ? kTrainingStack : kDefaultStack);
}

bool is_served(const RunSpec& spec) {
  return spec.op.empty() ? std::ranges::any_of(spec.options, implies_serving, &Setting::first)
                         : lower(spec.op) == kServeOp;
}

Model model_of(const RunSpec& spec, const Sources& sources) {
  Model model = spec.unnamed_model ? *spec.unnamed_model : sources.model(spec.model);
  change_model(model, model_settings(spec.changes()));
  return model;
}

Run parse_run(const RunSpec& spec, const Sources& sources, std::vector<std::string>& warnings) {
  Run run = !spec.workload.empty()               ? file_run(spec, sources)
            : spec.op.empty() || is_served(spec) ? model_run(spec, sources, warnings)
                                                 : operator_run(spec);
  add_pins(run, spec);
  run.conditions.benchmarks = sources.callers().benchmarks;
  RunSpec& kept = run.spec = spec;
  if (run.file) {
    if (spec.stack.empty() && spec.stack_version.empty() && !asks_training(spec))
      kept.stack_version = run.file->stack_version;
    if (spec.stack.empty() && !asks_training(spec)) kept.stack = run.file->stack;
    if (spec.system.empty()) kept.system = run.file->system;
  }
  if (run.op == kServeOp) run.service = sources.callers().open_service(run, sources, warnings);
  return run;
}

}  // namespace tilesim
