#include "workloads/jobs/answer.hpp"

#include "support/unit_text.hpp"

namespace tilesim {

Answer ask(const Question& question, bool inspect) {
  Answer answer{setup_choice(question), question.model};
  Job job = job_of(question, answer.warnings);
  job.conditions.inspect = inspect;
  answer.setup = load_setup(answer.choice);
  const auto& [device, stack] = answer.setup;
  Workload workload(std::move(job), device.hardware, stack);
  answer.job = workload.job();
  answer.outcome = workload.run(device, stack);
  answer.capacity = workload.capacity(device.hardware, stack);
  answer.basis = basis_of(answer.outcome.result, device);
  answer.warnings.insert(answer.warnings.end(), workload.warnings().begin(), workload.warnings().end());
  if (!answer.capacity.fits) {
    answer.warnings.push_back(
        fmt::format("does not fit: it needs {}, and {} has {}; it is timed as if it did",
                    rounded_text(answer.capacity.use.total()), device.hardware.name,
                    rounded_text(device.hardware.main_memory().capacity)));
  }
  return answer;
}

}  // namespace tilesim
