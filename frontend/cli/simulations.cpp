// `run` and `kernel`.
#include "frontend/cli/answer.hpp"
#include "frontend/cli/inputs.hpp"
#include "frontend/cli/terminal.hpp"

namespace tilesim::cli {
namespace {

int answer(const Arguments& arguments, const Job& job) {
  const Format format = format_of(arguments);
  Answer found{setup_choice(arguments), arguments.model};
  found.setup = load_setup(found.choice);
  const auto& [device, stack] = found.setup;
  Workload workload(job, device.hardware, stack);
  found.job = workload.job();
  found.outcome = workload.run(device, stack);
  found.capacity = workload.capacity(device.hardware, stack);
  found.basis = basis_of(found.outcome.result, device);
  found.warnings = workload.warnings();
  if (!found.capacity.fits) {
    found.warnings.push_back(fmt::format("does not fit: it needs {}, and {} has {}; it is timed as if it did",
                                         rounded_text(found.capacity.use.total()), device.hardware.name,
                                         rounded_text(device.hardware.main_memory().capacity)));
  }
  for (const std::string& warning : found.warnings) warn(warning);
  (format == Format::table  ? print_answer_table
   : format == Format::json ? print_answer_json
                            : print_answer_csv)(found);
  return kSuccess;
}

}  // namespace

int run(const Arguments& arguments) { return answer(arguments, model_job(arguments)); }

int kernel(const Arguments& arguments) { return answer(arguments, operator_job(arguments)); }

}  // namespace tilesim::cli
