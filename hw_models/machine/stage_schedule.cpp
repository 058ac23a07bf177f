#include "hw_models/machine/stage_schedule.hpp"

namespace tilesim {
namespace {

// When each of `steps` steps ends.
std::vector<Seconds> run_steps(std::span<const MicroBatchTimes> micro_batches, int steps, bool feeds_back) {
  const auto [machine, tasks, lasts] = lower_stages(micro_batches, steps, feeds_back);
  const std::vector<sim::Span> spans = machine.run();
  std::vector<Seconds> ends;
  ends.reserve(lasts.size());
  for (const sim::TaskId last : lasts) ends.push_back(sim::to_seconds(spans[last].end));
  return ends;
}

}  // namespace

StageGraph lower_stages(std::span<const MicroBatchTimes> micro_batches, int steps, bool feeds_back) {
  const std::size_t stages = micro_batches.front().stages.size();
  StageGraph lowered{Machine(stages)};
  std::vector<Machine::StreamId> compute;
  std::vector<Machine::StreamId> sends;
  for (std::size_t stage = 0; stage < stages; ++stage) {
    compute.push_back(lowered.machine.add_stream(stage));
    sends.push_back(lowered.machine.add_stream(stage));
  }
  std::vector<sim::TaskId> tokens(micro_batches.size(), sim::kNone);
  for (int step = 0; step < steps; ++step) {
    for (std::size_t index = 0; index < micro_batches.size(); ++index) {
      const MicroBatchTimes& times = micro_batches[index];
      sim::TaskId input = feeds_back ? tokens[index] : sim::kNone;
      for (std::size_t stage = 0; stage < stages; ++stage) {
        if (stage > 0) {
          input = lowered.machine.submit(sends[stage - 1], {"send", times.handover}, {input});
          lowered.tasks.push_back({step, index, stage - 1, true});
        }
        input = lowered.machine.submit(compute[stage], {"stage", times.stages[stage]}, {input});
        lowered.tasks.push_back({step, index, stage, false});
      }
      tokens[index] = input;
    }
    lowered.lasts.push_back(tokens.back());
  }
  return lowered;
}

Seconds pipeline_latency(std::span<const MicroBatchTimes> micro_batches) {
  return run_steps(micro_batches, 1, false).front();
}

Seconds pipeline_period(std::span<const MicroBatchTimes> micro_batches, bool feeds_back) {
  const std::vector<Seconds> ends = run_steps(micro_batches, 4, feeds_back);
  return (ends[3] - ends[1]) / 2;
}

}  // namespace tilesim
