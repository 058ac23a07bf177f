#include "workloads/run/saving.hpp"

#include "workloads/compile/inspection.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/ops/declared/declared.hpp"
#include "workloads/run/answer.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {
namespace {

// A file is found from wherever the workload is later read.
std::string lasting_name(const std::string& name, const Catalog& presets) {
  return name.empty() || presets.has(lower(name)) ? name : std::filesystem::absolute(name).string();
}

// Only what was asked for is recorded, so that the rest follows whichever stack runs the file.
Settings asked_conditions(Conditions asked) {
  Conditions plain;
  const Fields fields = fields_of(asked);
  const Fields defaults = fields_of(plain);
  Settings settings;
  for (const Field& field : fields.all()) {
    if (field.print() != defaults.find(field.key)->print()) settings.emplace_back(field.key, field.print());
  }
  return settings;
}

WorkloadFile file_of(const Answer& prepared, const Workload& workload) {
  const Run& run = workload.run();
  if (run.service) throw InputError("a server runs steps of many shapes, so it has no one workload to save");
  if (run.step.phase == Phase::train)
    throw InputError(
        "a training step is not saved; save its prefill with --logits all, and run that file with --phase "
        "train");
  const std::string& stack = prepared.run.spec.stack;
  WorkloadFile file{
      .name = run.file    ? run.file->name
              : run.model ? run.model->name
                          : run.op,
      .stack = stack.empty() ? std::string(kDefaultStack) : lasting_name(stack, stack_catalog()),
      .stack_version = prepared.run.spec.stack_version,
      .system = lasting_name(prepared.run.spec.system, system_catalog()),
      .conditions = asked_conditions(prepared.run.conditions),
      .pins = run.conditions.pins,
      .saved_on = saved_on(prepared.setup, prepared.run.spec),
      .caller = run.conditions.caller,
      .phase = run.step.phase};
  for (const Workload::Pass& pass : workload.passes()) file.passes.push_back({pass.step, pass.weight});
  return file;
}

void declare_kernels(OpGraph& graph, const InspectedGraph& inspected, const Stack& stack, Caller caller) {
  for (std::size_t segment = 0; segment < graph.segments.size(); ++segment) {
    for (std::size_t index = 0; Operator & op : graph.segments[segment].ops) {
      Declaration declaration;
      for (const InspectedLaunch& launch : inspected.segments[segment]) {
        if (launch.op == index && launch.kernel) declaration.kernels.push_back(launch.kernel->kernel);
      }
      ++index;
      if (declaration.kernels.empty()) continue;
      declaration.workspace = expand(op, stack, caller).workspace;
      declaration.gemm = op.type().timed_as_gemm(op);
      declaration.norm = op.type().adds_and_normalises(op);
      declaration.useful = useful_flops(op);
      op.attributes = std::move(declaration);
    }
  }
}

std::string listed(const Settings& changes) {
  std::vector<std::string> words;
  for (const auto& [key, text] : changes) words.push_back(fmt::format("{}={}", key, text));
  return join(words, ", ");
}

}  // namespace

SavedOn saved_on(Setup setup, const RunSpec& choice) {
  const Hardware& hardware = setup.device.hardware;
  std::set<std::string> keys(hardware.changes.begin(), hardware.changes.end());
  for (const Setting& setting : settings_of(Subject::system, choice.changes(), hardware))
    keys.insert(setting.first);
  SavedOn saved{hardware.name};
  if (!choice.profile.empty())
    saved.changes.emplace_back("profile", std::filesystem::path(choice.profile).stem());
  if (keys.empty()) return saved;
  const Fields fields = fields_of(setup);
  for (const std::string& key : keys) {
    // A level that a file added is listed by its name, and its capacity stands for it.
    const Field* field = fields.find(hardware.has_level(key) ? key + ".capacity" : key);
    if (field != nullptr && (key != "profile" || choice.profile.empty()))
      saved.changes.emplace_back(field->key, field->print());
  }
  return saved;
}

std::optional<std::string> replay_warning(const SavedOn& then, const SavedOn& now) {
  const auto lacking = [](Settings some, const Settings& others) {
    std::erase_if(some, [&](const Setting& change) { return std::ranges::count(others, change) > 0; });
    return some;
  };
  const Settings lost = lacking(then.changes, now.changes);
  const Settings gained = lacking(now.changes, then.changes);
  std::vector<std::string> differences;
  if (then.hardware != now.hardware) differences.push_back("is on " + now.hardware);
  if (!lost.empty()) differences.push_back("lacks " + listed(lost));
  if (!gained.empty()) differences.push_back("has " + listed(gained));
  if (differences.empty()) return std::nullopt;
  return fmt::format("the workload was saved on {}{}; this run {}", then.hardware,
                     then.changes.empty() ? "" : " with " + listed(then.changes),
                     join(differences, ", and "));
}

std::string saved_workload(const RunSpec& spec, const Sources& sources) {
  const Answer prepared = prepare(spec, sources);
  return workload_text(file_of(prepared, Workload(prepared.run, prepared.setup)));
}

std::string saved_kernels(const RunSpec& spec, const Sources& sources) {
  const Answer prepared = prepare(spec, sources);
  const auto& [device, stack] = prepared.setup;
  Run run = prepared.run;
  run.conditions.inspect = true;
  run.conditions.detail = Detail::folded;  // every level of detail has the same kernels
  Workload workload(std::move(run), prepared.setup);
  const Outcome outcome = workload.simulate(device, stack);
  WorkloadFile file = file_of(prepared, workload);
  file.pins.clear();
  for (std::size_t pass = 0; pass < file.passes.size(); ++pass) {
    auto inspected = outcome.inspected[pass].micro_batches.begin();
    for (MicroBatches& equal : file.passes[pass].step.micro_batches) {
      for (std::size_t kind = 0; kind < equal.graphs.size(); ++kind)
        declare_kernels(equal.graphs[kind], *inspected->graphs[kind], stack, file.caller);
      ++inspected;
    }
  }
  return workload_text(file);
}

}  // namespace tilesim
