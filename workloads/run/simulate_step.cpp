#include "workloads/run/simulate_step.hpp"

#include <algorithm>

#include "hw_models/machine/stage_schedule.hpp"

namespace tilesim {
namespace {

class StagePipeline {
 public:
  StagePipeline(const ShardedStep& step, const Device& device, const Stack& stack,
                const Conditions& conditions, std::vector<Choices>& choices, Progress progress)
      : step_(step), power_(device), kinds_(step.micro_batches.front().graphs.size()) {
    std::size_t graph = 0;
    for (const MicroBatches& equal : step.micro_batches) {
      std::vector<Seconds> kind_times;
      inspected_.push_back({equal.count});
      for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
        const Result one = simulate(equal.graphs[kind], device, stack, conditions, &choices[graph],
                                    progress.part(graph, choices.size()));
        ++graph;
        kind_times.push_back(one.total.time);
        inspected_.back().graphs.push_back(one.inspected);
        kinds_[kind].add(one, as_double(equal.count));
      }
      MicroBatchTimes times;
      for (const StageLayers& stage : step.stages) times.stages.push_back(kind_times[stage.kind]);
      if (step.stages.size() > 1) {
        const Result send = simulate(equal.handover, device, stack, conditions);
        times.handover = send.total.time;
        inspected_.back().handover = send.inspected;
        sends_.add(send, as_double(equal.count));
      }
      times_.insert(times_.end(), static_cast<std::size_t>(equal.count), times);
    }
  }

  Outcome run(PipelineMode mode) {
    const auto length = [&] {
      return mode == PipelineMode::decoding ? pipeline_period(times_, true) : pipeline_latency(times_);
    };
    const Seconds whole = length();
    const auto busiest =
        std::ranges::max_element(kinds_, {}, [](const Result& kind) { return kind.total.time; });
    Outcome outcome{.result = *busiest, .period = pipeline_period(times_, mode != PipelineMode::prefill)};
    const Watts idle = power_.idle(busiest->clock);
    if (inspected_.front().graphs.front())
      outcome.inspected = {
          {step_.stages, inspected_, static_cast<std::size_t>(busiest - kinds_.begin()), mode}};
    for (const StageLayers& stage : step_.stages) {
      const Metrics& own = kinds_[stage.kind].total;
      outcome.stages.push_back({stage.layers, own.time});
      outcome.energy += (own.energy + idle * (whole - own.time)) * as_double(step_.layout.stage_devices());
    }
    if (sends_.ops.empty()) return outcome;

    // The sends add what the step would save without them.
    for (MicroBatchTimes& times : times_) times.handover = {};
    const Seconds exposed = whole - length();
    OpResult send = sends_.ops.front();
    for (Seconds& wait : send.metrics.waits) wait *= exposed / send.metrics.time;
    send.metrics.energy += idle * (exposed - send.metrics.time);
    send.metrics.time = exposed;
    outcome.result.add(send);
    const Seconds bubble = std::max(whole - outcome.result.total.time, Seconds{});
    outcome.result.add(idling("pipeline_bubble", Component::bubble, Wait::pipeline, bubble, idle));
    return outcome;
  }

 private:
  const ShardedStep& step_;
  PowerModel power_;
  std::vector<Result> kinds_;  // each over all the micro-batches
  Result sends_;
  std::vector<MicroBatchTimes> times_;
  std::vector<InspectedStep::MicroBatches> inspected_;
};

}  // namespace

Outcome simulate_step(const ShardedStep& step, PipelineMode mode, const Device& device, const Stack& stack,
                      const Conditions& conditions, std::vector<Choices>& choices, Progress progress) {
  const MicroBatches& first = step.micro_batches.front();
  choices.resize(step.micro_batches.size() * first.graphs.size());
  if (choices.size() > 1 || first.count > 1)
    return StagePipeline(step, device, stack, conditions, choices, progress).run(mode);
  Outcome outcome{simulate(first.graphs.front(), device, stack, conditions, choices.data(), progress)};
  const Metrics& total = outcome.result.total;
  outcome.period = total.time;
  outcome.energy = total.energy * as_double(step.layout.devices());
  outcome.stages = {{step.stages.front().layers, total.time}};
  if (conditions.inspect) outcome.inspected = {{step.stages, {{1, {outcome.result.inspected}}}, 0, mode}};
  return outcome;
}

}  // namespace tilesim
