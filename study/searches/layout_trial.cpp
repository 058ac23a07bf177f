#include "study/searches/layout_trial.hpp"

namespace tilesim {

LayoutTrial try_layout(Answer& answer, Seconds max_time, bool in_any_case) {
  LayoutTrial trial{answer.run.layout, count_of(sequences_of(answer.run.step)), answer.run.training};
  try {
    Workload workload(answer.run, answer.setup);
    if (!in_any_case && !workload.capacity(answer.setup.device.hardware, answer.setup.stack).fits)
      return trial;
    complete(answer, workload);
  } catch (const InputError& error) {
    trial.notes = {error.what()};
    return trial;
  }
  trial.cells = result_cells(answer, kind_of(answer));
  trial.fits = answer.capacity.fits;
  // Decode steps follow each other and keep a pipeline full, so a user waits one period for each token.
  trial.time =
      answer.run.step.phase == Phase::decode ? answer.outcome.period : answer.outcome.result.total.time;
  trial.throughput = answer.tokens() / answer.outcome.period.value;
  const bool late = max_time && trial.time > max_time;
  trial.feasible = answer.feasible() && !late;
  trial.notes = answer.warnings;
  if (late && trial.fits) trial.notes.push_back("takes over " + rounded_text(max_time));
  return trial;
}

}  // namespace tilesim
