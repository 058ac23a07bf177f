#include "frontend/json/training_json.hpp"

namespace tilesim {
namespace {

Json stage_schedule_json(const Trained& trained, std::size_t stage) {
  Json passes = Json::array();
  Bytes held = trained.resting[stage];
  for (const ScheduledPass& pass : trained.schedule.passes) {
    if (pass.stage != stage) continue;
    held += trained.saved[pass.part] * (pass.backward ? -1.0 : 1.0);
    passes.push_back({{"pass", pass.backward ? "backward" : "forward"},
                      {"micro_batch", pass.micro_batch},
                      {"chunk", pass.part / trained.drawn.stages},
                      {"start_us", in_microseconds(pass.start)},
                      {"end_us", in_microseconds(pass.end)},
                      {"held_bytes", exact_number(std::round(held.value))}});
  }
  return {{"resting_bytes", exact_number(std::round(trained.resting[stage].value))},
          {"passes", passes},
          {"passes_end_us", in_microseconds(trained.schedule.ends[stage])},
          {"reduced_us", in_microseconds(trained.reduced[stage])},
          {"updated_us", in_microseconds(trained.updated[stage])}};
}

}  // namespace

Json training_json(const Answer& answer, bool explained) {
  const Trained& trained = *answer.outcome.trained;
  Json json{{"mfu", trained.mfu}, {"model_flops", exact_number(trained.model_flops.value)}};
  for (const Spent kind : all_values<Spent>())
    json["spent_us"][std::string(name_of(kind))] = in_microseconds(trained.spent[kind]);
  if (answer.run.training.tokens > 0) {
    json["train_days"] = answer.training_days();
    json["train_energy_j"] = answer.training_energy().value;
  }
  if (!explained) return json;
  Json& schedule = json["schedule"];
  schedule = {{"micro_batches", trained.drawn.micro_batches},
              {"update_start_us", in_microseconds(trained.update_start)}};
  for (std::size_t stage = 0; stage < trained.drawn.stages; ++stage)
    schedule["stages"].push_back(stage_schedule_json(trained, stage));
  return json;
}

}  // namespace tilesim
