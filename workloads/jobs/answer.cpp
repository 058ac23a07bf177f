#include "workloads/jobs/answer.hpp"

#include "support/unit_text.hpp"
#include "workloads/jobs/sources.hpp"

namespace tilesim {

Answer prepare(const Question& question, const Sources& sources) {
  Answer answer{setup_choice(question), question.model};
  answer.job = job_of(question, sources, answer.warnings);
  answer.setup = sources.setup(answer.choice);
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

void complete(Answer& answer, Workload& workload, bool hold_mappings) {
  const auto& [device, stack] = answer.setup;
  answer.job = workload.job();
  answer.outcome = workload.run(device, stack, hold_mappings);
  answer.capacity = workload.capacity(device.hardware, stack);
  answer.basis = basis_of(answer.outcome.result, device);
  answer.warnings.insert(answer.warnings.end(), workload.warnings().begin(), workload.warnings().end());
  if (!answer.capacity.fits) answer.warnings.push_back(misfit_of(answer) + "; it is timed as if it did");
}

Answer ask(const Question& question, const Sources& sources, bool inspect) {
  Answer answer = prepare(question, sources);
  answer.job.conditions.inspect = inspect;
  Workload workload(std::move(answer.job), answer.setup.device.hardware, answer.setup.stack);
  complete(answer, workload);
  return answer;
}

Answer ask(const Question& question, bool inspect) { return ask(question, Sources(), inspect); }

}  // namespace tilesim
