#include "hw_models/machine/training_schedule.hpp"

namespace tilesim {
namespace {

TrainingSchedule run_whole(const Pipelining& pipelining, std::span<const PartTimes> parts, Seconds send) {
  const auto count = static_cast<std::size_t>(pipelining.micro_batches);
  // Each task stands for a whole graph that has been timed, so all share one device that none of them loads.
  Machine machine;
  TrainingSchedule schedule;
  std::vector<sim::TaskId> tasks;
  std::vector<sim::TaskId> arrivals(2 * parts.size() * count, sim::kNone);
  const auto arrival = [&](std::size_t part, const ScheduledPass& pass) -> sim::TaskId& {
    return arrivals[2 * (part * count + static_cast<std::size_t>(pass.micro_batch)) +
                    (pass.backward ? 1 : 0)];
  };
  for (std::size_t stage = 0; stage < pipelining.stages; ++stage) {
    const Machine::StreamId compute = machine.add_stream();
    const std::array sends{machine.add_stream(), machine.add_stream()};
    for (const ScheduledPass& pass : passes_of(pipelining, stage)) {
      const PartTimes& times = parts[pass.part];
      const Seconds time =
          pass.backward
              ? (pass.micro_batch + 1 == pipelining.micro_batches ? times.last_backward : times.backward)
              : (pass.micro_batch == 0 ? times.first_forward : times.forward);
      schedule.passes.push_back(pass);
      tasks.push_back(machine.submit(compute, {"pass", time}));
      if (pass.backward ? pass.part == 0 : pass.part + 1 == parts.size()) continue;
      arrival(pass.backward ? pass.part - 1 : pass.part + 1, pass) =
          machine.submit(sends[pass.backward ? 1 : 0], {"send", send}, {tasks.back()});
    }
  }
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const ScheduledPass& pass = schedule.passes[index];
    if (const sim::TaskId sent = arrival(pass.part, pass); sent != sim::kNone)
      machine.add_dependency(sent, tasks[index]);
  }
  const std::vector<sim::Span> spans = machine.run();
  schedule.ends.resize(pipelining.stages);
  for (std::size_t index = 0; ScheduledPass & pass : schedule.passes) {
    const sim::Span& span = spans[tasks[index++]];
    pass.start = sim::to_seconds(span.start);
    schedule.ends[pass.stage] = pass.end = sim::to_seconds(span.end);
  }
  return schedule;
}

}  // namespace

std::vector<ScheduledPass> passes_of(const Pipelining& pipelining, std::size_t stage) {
  const auto [stages, chunks, micro_batches] = pipelining;
  const std::size_t total = static_cast<std::size_t>(micro_batches) * chunks;
  const std::size_t later = stages - 1 - stage;
  const std::size_t ahead = std::min(total, chunks == 1 ? later : 2 * later + (chunks - 1) * stages);
  std::vector<ScheduledPass> passes;
  // Micro-batches go through each chunk in groups of as many as there are stages.
  const auto add = [&, p = stages, v = chunks](std::size_t turn, bool backward) {
    const std::size_t chunk = turn / p % v;
    passes.push_back({stage, (backward ? v - 1 - chunk : chunk) * p + stage,
                      static_cast<Count>(turn / (p * v) * p + turn % p), backward});
  };
  for (std::size_t turn = 0; turn < total + ahead; ++turn) {
    if (turn < total) add(turn, false);
    if (turn >= ahead) add(turn - ahead, true);
  }
  return passes;
}

Pipelining shortened(Pipelining pipelining) {
  constexpr Count kRounds = 3;
  const auto stages = static_cast<Count>(pipelining.stages);
  pipelining.micro_batches =
      std::min(pipelining.micro_batches, kRounds * stages + pipelining.micro_batches % stages);
  return pipelining;
}

TrainingSchedule run_training_schedule(const Pipelining& pipelining, std::span<const PartTimes> parts,
                                       Seconds send) {
  Pipelining shorter = shortened(pipelining);
  TrainingSchedule schedule = run_whole(shorter, parts, send);
  const double rounds =
      as_double(pipelining.micro_batches - shorter.micro_batches) / as_double(pipelining.stages);
  if (rounds == 0) return schedule;
  // The steady pace is that of one more round. No stage can go faster than its own work.
  shorter.micro_batches += static_cast<Count>(pipelining.stages);
  Seconds round = std::ranges::max(run_whole(shorter, parts, send).ends) - std::ranges::max(schedule.ends);
  for (std::size_t stage = 0; stage < pipelining.stages; ++stage) {
    Seconds own;
    for (std::size_t part = stage; part < parts.size(); part += pipelining.stages)
      own += parts[part].forward + parts[part].backward;
    round = max(round, own * as_double(pipelining.stages));
  }
  schedule.left_out = round * rounds;
  return schedule;
}

}  // namespace tilesim
