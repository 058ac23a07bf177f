#include "frontend/json/answer_json.hpp"

namespace tilesim {

Json comparison_json(const Comparison& comparison, bool explained) {
  const auto speedup = [](Seconds before, Seconds after) {
    return before && after ? Json(before / after) : Json();
  };
  const Seconds baseline = comparison.runs.front().answer.outcome.compared_time();
  Json json = versioned();
  for (const auto& [label, answer] : comparison.runs) {
    Json run{{"label", label}, {"speedup", speedup(baseline, answer.outcome.compared_time())}};
    run.update(answer_json(answer, explained));
    json["runs"].push_back(std::move(run));
  }
  for (const std::string& name : comparison.operators) {
    const OpResult* before = comparison.op(0, name);
    Json row{{"name", name}};
    for (std::size_t run = 0; run < comparison.runs.size(); ++run) {
      const OpResult* op = comparison.op(run, name);
      const Hardware& hardware = comparison.runs[run].answer.setup.device.hardware;
      row["time_us"].push_back(op != nullptr ? Json(in_microseconds(op->metrics.time)) : Json());
      row["speedup"].push_back(
          op != nullptr && before != nullptr ? speedup(before->metrics.time, op->metrics.time) : Json());
      row["bound"].push_back(op != nullptr ? Json(op->metrics.bound(hardware)) : Json());
    }
    json["ops"].push_back(std::move(row));
  }
  return json;
}

}  // namespace tilesim
