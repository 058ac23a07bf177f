// A training step's graphs, timed one by one, and then as the tasks of its pipeline.
#include <numbers>

#include "hw_models/devices/power.hpp"
#include "support/roots.hpp"
#include "workloads/compile/kernel_cache.hpp"
#include "workloads/run/training_step.hpp"

namespace tilesim {
namespace {

// Chips of one kind sustain different clocks, by their silicon and their cooling, and a synchronous step ends
// with the slowest. Their periods are taken to be normal, and the expected longest is by Blom's formula.
double slowest_clock(double spread, Count devices) {
  constexpr double kMostDeviations = 8;
  const double beyond = 0.625 / (as_double(devices) + 0.25);
  const double deviations = find_root(
      [&](double z) { return beyond - std::erfc(z / std::numbers::sqrt2) / 2; }, 0, kMostDeviations);
  return 1 / (1 + spread * deviations);
}

struct TimedPart {
  Result first_forward;
  Result forward;
  Result backward;
  Result last_backward;
  Result reduction;
  Result update;
};

TimedPart time_part(const TrainedPart& part, Count micro_batches, const Device& device, const Stack& stack,
                    Conditions conditions) {
  KernelCache kernels;
  const auto time = [&](const OpGraph& graph) {
    return graph.segments.empty() ? Result{} : simulate(graph, device, stack, conditions);
  };
  TimedPart timed{.reduction = time(part.reduction), .update = time(part.update)};
  conditions.kernels = &kernels;
  // With one micro-batch, the first pass is the only one.
  timed.first_forward = time(part.first_forward ? *part.first_forward : part.forward);
  timed.forward = part.first_forward && micro_batches > 1 ? time(part.forward) : timed.first_forward;
  timed.last_backward = time(part.last_backward ? *part.last_backward : part.backward);
  timed.backward = part.last_backward && micro_batches > 1 ? time(part.backward) : timed.last_backward;
  return timed;
}

Result stage_result(const TrainingStep& step, const std::vector<TimedPart>& kinds, std::size_t stage) {
  std::vector<double> counts(kinds.size());
  for (std::size_t part = stage; part < step.parts.size(); part += step.pipelining.stages)
    ++counts[step.parts[part].kind];
  const double others = as_double(step.pipelining.micro_batches - 1);
  Result sum;
  for (const auto& [member, times] : {std::pair{&TimedPart::first_forward, 1.0},
                                      {&TimedPart::forward, others},
                                      {&TimedPart::last_backward, 1.0},
                                      {&TimedPart::backward, others},
                                      {&TimedPart::reduction, 1.0},
                                      {&TimedPart::update, 1.0}}) {
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      if (times * counts[kind] > 0 && !(kinds[kind].*member).ops.empty())
        sum.add(kinds[kind].*member, times * counts[kind]);
    }
  }
  return sum;
}

Spent spent_on(const OpResult& op) {
  if (op.metrics.waits[Wait::stragglers]) return Spent::stragglers;
  if (op.component == Component::bubble) return Spent::bubble;
  if (op.component == Component::network) return Spent::communication;
  if (op.component == Component::optimizer) return Spent::optimizer;
  if (op.name.ends_with(".again")) return Spent::recomputing;
  return op.metrics.flops ? Spent::below_peak : Spent::row_kernels;
}

EnumArray<Spent, Seconds> time_spent(const Result& result, double mfu) {
  EnumArray<Spent, Seconds> spent{};
  for (const OpResult& op : result.ops) {
    const Spent kind = spent_on(op);
    // A kernel's own launch belongs to it. A longer gap is the host's.
    const Seconds gaps =
        op.component == Component::bubble ? Seconds{} : max(op.metrics.time - op.metrics.busy, {});
    spent[Spent::host] += gaps;
    spent[kind] += op.metrics.time - gaps;
  }
  spent[Spent::useful] = min(spent[Spent::below_peak], result.total.time * mfu);
  spent[Spent::below_peak] -= spent[Spent::useful];
  return spent;
}

}  // namespace

Outcome simulate_training(const TrainingStep& step, const Device& device, const Stack& stack,
                          Conditions conditions, Progress progress) {
  const Pipelining& pipelining = step.pipelining;
  // The busiest stage sets a pipeline's pace, and the others have slack for their own slow devices.
  if (!conditions.clock)
    conditions.slowest_clock = slowest_clock(stack.training.clock_spread, step.layout.stage_devices());
  std::vector<TimedPart> kinds;
  for (const TrainedPart& part : step.kinds) {
    kinds.push_back(time_part(part, pipelining.micro_batches, device, stack, conditions));
    progress.report(kinds.size(), step.kinds.size());
  }
  const auto trained =
      std::make_shared<Trained>(Trained{.model_flops = step.model_flops, .drawn = shortened(pipelining)});
  trained->resting.resize(pipelining.stages);
  std::vector<PartTimes> times;
  std::vector<Seconds> reductions(pipelining.stages);
  std::vector<Seconds> updates(pipelining.stages);
  for (std::size_t part = 0; part < step.parts.size(); ++part) {
    const std::size_t kind = step.parts[part].kind;
    const TimedPart& timed = kinds[kind];
    times.push_back({timed.first_forward.total.time, timed.forward.total.time, timed.backward.total.time,
                     timed.last_backward.total.time});
    reductions[part % pipelining.stages] += timed.reduction.total.time;
    updates[part % pipelining.stages] += timed.update.total.time;
    trained->resting[part % pipelining.stages] += step.kinds[kind].state.total();
    trained->saved.push_back(step.kinds[kind].saved);
  }
  conditions.inspect = false;
  conditions.slowest_clock = 1;
  const Result send = pipelining.stages > 1 ? simulate(step.handover, device, stack, conditions) : Result{};
  trained->schedule = run_training_schedule(pipelining, times, send.total.time);

  // No stage can update its weights before all have added to the gradients' norm.
  for (std::size_t stage = 0; stage < pipelining.stages; ++stage)
    trained->reduced.push_back(trained->schedule.ends[stage] + reductions[stage]);
  trained->update_start = std::ranges::max(trained->reduced);
  for (const Seconds update : updates) trained->updated.push_back(trained->update_start + update);
  const Seconds whole = std::ranges::max(trained->updated) + trained->schedule.left_out;

  Outcome outcome{.period = whole};
  const PowerModel power(device);
  std::size_t busiest = 0;
  for (std::size_t stage = 0; stage < pipelining.stages; ++stage) {
    Result own = stage_result(step, kinds, stage);
    outcome.stages.push_back({step.parts[stage].layers, own.total.time});
    outcome.energy += (own.total.energy + power.idle(own.clock) * max(whole - own.total.time, {})) *
                      as_double(step.layout.stage_devices());
    if (own.total.time > outcome.result.total.time)
      std::tie(outcome.result, busiest) = std::pair(std::move(own), stage);
  }
  if (!send.ops.empty()) {
    // The sends run beside the passes, so the time that they add is part of the bubble.
    OpResult sends = send.ops.front();
    sends.metrics = {
        .reads = sends.metrics.reads, .writes = sends.metrics.writes, .sent = sends.metrics.sent};
    outcome.result.add(sends, product(2, pipelining.micro_batches, pipelining.chunks));
    outcome.result.add(idling("pipeline_bubble", Component::bubble, Wait::pipeline,
                              max(whole - outcome.result.total.time, {}), power.idle(outcome.result.clock)));
  }
  trained->mfu = step.model_flops / (device.hardware.peak(step.dtype) * as_double(step.layout.devices())) /
                 outcome.result.total.time;
  trained->spent = time_spent(outcome.result, trained->mfu);
  outcome.trained = trained;

  const TimedPart& shown = kinds[step.parts[busiest].kind];
  for (const auto& [name, result] : {std::pair{"forward", &shown.first_forward},
                                     {"backward", &shown.last_backward},
                                     {"reduction", &shown.reduction},
                                     {"update", &shown.update}}) {
    if (result->inspected)
      outcome.inspected.push_back({.stages = {{step.parts[busiest].layers}},
                                   .micro_batches = {{1, {result->inspected}}},
                                   .name = name});
  }
  return outcome;
}

}  // namespace tilesim
