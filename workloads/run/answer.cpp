#include "workloads/run/answer.hpp"

#include "support/unit_text.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/run/saving.hpp"
#include "workloads/run/sources.hpp"
#include "workloads/stack/release.hpp"

namespace tilesim {
namespace {

// A file's operators each have their own format, so it is judged by the one that does the most work.
std::optional<DType> busiest_format(const Result& result) {
  EnumArray<DType, Flops> work{};
  for (const OpResult& op : result.ops) {
    for (const KernelResult& kernel : op.kernels) {
      if (kernel.family != Family::rows) work[kernel.dtype] += kernel.metrics.flops;
    }
  }
  const auto* most = std::ranges::max_element(work);
  return *most ? std::optional(static_cast<DType>(most - work.data())) : std::nullopt;
}

}  // namespace

Answer prepare(const RunSpec& spec, const Sources& sources) {
  std::vector<std::string> warnings;
  Run run = parse_run(spec, sources, warnings);
  Setup setup = sources.setup(run.spec);
  Answer answer{.run = std::move(run), .setup = std::move(setup), .warnings = std::move(warnings)};
  if (const auto& file = answer.run.file; file && file->saved_on) {
    if (const auto warning = replay_warning(*file->saved_on, saved_on(answer.setup, answer.run.spec)))
      answer.warnings.push_back(*warning);
  }
  return answer;
}

std::string misfit_of(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const bool placed = answer.capacity.held[hardware.caches()].total() != answer.capacity.use.total();
  std::vector<std::string> misfits;
  for (std::size_t index = 0; const MemoryLevel& level : hardware.shared_levels()) {
    const Bytes needed = answer.capacity.held[index++].total();
    if (needed <= level.capacity) continue;
    misfits.push_back(fmt::format("it needs {}{}, and {} has {}", rounded_text(needed),
                                  placed || level.on_chip() ? " in " + level.name : "", hardware.name,
                                  rounded_text(level.capacity)));
  }
  // Each further device has a reserve and activations of its own.
  const Holding& held = answer.capacity.held[hardware.caches()];
  const Bytes spread = held.roles[Role::weights] + held.roles[Role::kv_cache];
  const Bytes room = hardware.main_memory().capacity - (held.total() - spread);
  if (answer.trains()) {
    const bool by_state = held.roles[Role::activations] < held.total() / 2;
    misfits.emplace_back(by_state ? "--zero, --tp or --pp would spread its state"
                                  : "more --micro-batches, or --recompute, would hold fewer activations");
  } else if (answer.run.model && room > Bytes{} && spread > room) {
    misfits.push_back(
        fmt::format("tp and pp would have to spread it over at least {:.0f} devices",
                    std::ceil(spread / room * product(answer.run.layout.tp, answer.run.layout.pp))));
  }
  return "does not fit: " + join(misfits, "; ");
}

void complete(Answer& answer, Workload& workload, bool hold_mappings, Progress progress) {
  const auto& [device, stack] = answer.setup;
  answer.run = workload.run();
  answer.outcome = workload.simulate(device, stack, hold_mappings, progress);
  answer.run.devices = workload.run().devices;
  if (const auto format = answer.run.file ? busiest_format(answer.outcome.result) : std::nullopt;
      format && !answer.run.file->is_module)
    answer.run.step.dtype = format;
  const Served* served = answer.outcome.served.get();
  answer.capacity = served != nullptr ? served->capacity : workload.capacity(device.hardware, stack);
  answer.basis =
      basis_of(served != nullptr ? served->typical : answer.outcome.result, answer.run, answer.setup);
  answer.warnings.insert(answer.warnings.end(), workload.warnings().begin(), workload.warnings().end());
  answer.refusal = workload.refusal();
  if (served != nullptr) {
    answer.warnings.insert(answer.warnings.end(), served->warnings.begin(), served->warnings.end());
    answer.refusal = served->refusal;
  }
  if (const auto warning = release_warning(stack, answer.run.spec.stack_version))
    answer.warnings.push_back(*warning);
  if (const Seconds kept = answer.outcome.result.total.waits[Wait::unknown]) {
    answer.warnings.push_back(fmt::format(
        "{:.1f}% of the time is of kernels that are not simulated, but scaled from what a profiler saw",
        100 * std::min(1.0, kept / answer.outcome.result.total.time)));
  }
  if (!answer.capacity.fits) answer.warnings.push_back(misfit_of(answer) + "; it is timed as if it did");
}

Answer ask(const RunSpec& spec, const Sources& sources, bool inspect, Progress progress) {
  Answer answer = prepare(spec, sources);
  answer.run.conditions.inspect = inspect;
  Workload workload(std::move(answer.run), answer.setup);
  complete(answer, workload, false, progress);
  return answer;
}

}  // namespace tilesim
