#include "workloads/run/answer.hpp"

#include "support/unit_text.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/run/saving.hpp"
#include "workloads/run/sources.hpp"
#include "workloads/stack/release.hpp"

namespace tilesim {
namespace {

// No measurement backs a declared kernel or a new operator, only the family that it named.
void note_unmeasured(Basis& basis, const Result& result, bool declared) {
  constexpr std::size_t kMostNamed = 3;
  EnumArray<Family, std::vector<std::string>> heirs{};
  for (const OpResult& op : result.ops) {
    if (op.provenance != (declared ? Provenance::declared : Provenance::unmeasured)) continue;
    if (basis.footing == Footing::fitted) basis.footing = Footing::inherited;
    for (const KernelResult& kernel : op.kernels) {
      if (std::ranges::count(heirs[kernel.family], op.name) == 0) heirs[kernel.family].push_back(op.name);
    }
  }
  for (const Family family : all_values<Family>()) {
    std::vector<std::string>& ops = heirs[family];
    if (ops.empty()) continue;
    const std::size_t count = ops.size();
    ops.resize(std::min(count, kMostNamed));
    basis.account += fmt::format("; {} {}{} inherit{} those of the {} family",
                                 declared ? "declared" : "unmeasured", join(ops, ", "),
                                 count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "",
                                 count == 1 ? "s" : "", name_of(family));
  }
}

}  // namespace

Answer prepare(const RunSpec& spec, const Sources& sources) {
  Answer answer;
  answer.run = parse_run(spec, sources, answer.warnings);
  answer.setup = sources.setup(answer.run.spec);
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
  return "does not fit: " + join(misfits, "; ");
}

void complete(Answer& answer, Workload& workload, bool hold_mappings, Progress progress) {
  const auto& [device, stack] = answer.setup;
  answer.run = workload.run();
  answer.outcome = workload.simulate(device, stack, hold_mappings, progress);
  answer.capacity = workload.capacity(device.hardware, stack);
  answer.basis = basis_of(answer.outcome.result, device);
  for (const bool declared : {true, false}) note_unmeasured(answer.basis, answer.outcome.result, declared);
  if (answer.run.has_pattern) {
    if (answer.basis.footing == Footing::fitted) answer.basis.footing = Footing::inherited;
    answer.basis.account += "; the attention pattern takes those of flash attention";
  }
  answer.warnings.insert(answer.warnings.end(), workload.warnings().begin(), workload.warnings().end());
  answer.refusal = workload.refusal();
  if (const auto warning = release_warning(stack, answer.run.spec.stack_version))
    answer.warnings.push_back(*warning);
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
