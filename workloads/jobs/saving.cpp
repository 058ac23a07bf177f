#include "workloads/jobs/saving.hpp"

#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/answer.hpp"
#include "workloads/jobs/sources.hpp"
#include "workloads/kernels/declaration.hpp"
#include "workloads/simulation/inspection.hpp"

namespace tilesim {
namespace {

// A file is found from wherever the workload is later read.
std::string lasting_name(const std::string& name, const Catalog& presets) {
  return name.empty() || presets.has(lower(name)) ? name : std::filesystem::absolute(name).string();
}

// Only what was asked for is recorded, so that the rest follows whichever stack runs the file.
Settings asked_conditions(const Conditions& conditions) {
  Job asked{.op = kFileOp, .conditions = conditions};
  Job plain{.op = kFileOp};
  const Fields fields = fields_of(asked);
  const Fields defaults = fields_of(plain);
  Settings settings;
  for (const Field& field : fields.all()) {
    if (field.print() != defaults.find(field.key)->print()) settings.emplace_back(field.key, field.print());
  }
  return settings;
}

WorkloadFile file_of(const Answer& prepared, const Workload& workload) {
  const Job& job = workload.job();
  const std::string& stack = prepared.choice.stack;
  WorkloadFile file{
      .name = job.file    ? job.file->name
              : job.model ? job.model->name
                          : job.op,
      .stack = stack.empty() ? std::string(kDefaultStack) : lasting_name(stack, stack_catalog()),
      .system = lasting_name(prepared.choice.system, system_catalog()),
      .conditions = asked_conditions(prepared.job.conditions),
      .pins = job.conditions.pins,
      .caller = job.conditions.caller,
      .phase = job.step.phase};
  for (const Workload::Pass& pass : workload.passes()) file.passes.push_back({pass.step, pass.weight});
  return file;
}

void declare_kernels(OpGraph& graph, const InspectedGraph& inspected, const Stack& stack, Caller caller) {
  for (std::size_t segment = 0; segment < graph.segments.size(); ++segment) {
    for (std::size_t index = 0; Operator & op : graph.segments[segment].ops) {
      const auto declaration = std::make_shared<Declaration>();
      for (const InspectedLaunch& launch : inspected.segments[segment]) {
        if (launch.op == index && launch.kernel) declaration->kernels.push_back(launch.kernel->kernel);
      }
      ++index;
      if (declaration->kernels.empty()) continue;
      declaration->workspace = expand(op, stack, caller).workspace;
      declaration->gemm = timed_as_gemm(op.shape);
      op.shape = UserKernel{declaration, useful_flops(op.shape)};
    }
  }
}

}  // namespace

std::string saved_workload(const Question& question) {
  const Answer prepared = prepare(question, Sources());
  return workload_text(
      file_of(prepared, Workload(prepared.job, prepared.setup.device.hardware, prepared.setup.stack)));
}

std::string saved_kernels(const Question& question) {
  const Answer prepared = prepare(question, Sources());
  const auto& [device, stack] = prepared.setup;
  Job job = prepared.job;
  job.conditions.inspect = true;
  job.conditions.detail = Detail::folded;  // every level of detail has the same kernels
  Workload workload(std::move(job), device.hardware, stack);
  const Outcome outcome = workload.run(device, stack);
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
