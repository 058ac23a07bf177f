// What a picture of an answer needs beyond its figures: words, the device's ceilings, and the order of
// launches.
#include "frontend/json/answer_json.hpp"
#include "frontend/words/words.hpp"
#include "workloads/compile/inspection.hpp"

namespace tilesim {
namespace {

Bandwidth whole_bandwidth(const MemoryLevel& level, const Hardware& hardware) {
  return level.bandwidth(hardware.clock) * copies_of(level, hardware);
}

Json ceilings_json(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const DType dtype = answer.peak_dtype();
  Json json{{"name", hardware.name},
            {"dtype", name_of(dtype)},
            {"peak_flops", hardware.peak(dtype).value},
            {"vector_flops", (hardware.vector_rate * hardware.clock * as_double(hardware.cores)).value},
            {"ridge", hardware.ridge(dtype)},
            {"main_memory", hardware.main_memory().name},
            {"link_bytes_per_s", hardware.link_bandwidth.value}};
  for (const MemoryLevel& level : hardware.levels) {
    json["levels"].push_back(
        {{"name", level.name},
         {"kind", name_of(level.kind)},
         {"capacity_bytes", exact_number(level.capacity.value * copies_of(level, hardware))},
         {"bytes_per_s", whole_bandwidth(level, hardware).value}});
  }
  return json;
}

// Against the datasheet, while the launch runs.
Json utilisation_json(const InspectedLaunch& launch, const Hardware& hardware) {
  const Metrics& metrics = launch.metrics;
  const Seconds time = std::max(metrics.time, metrics.busy);
  Json json{
      {"matrix", metrics.flops ? metrics.flops / hardware.peak(launch.kernel->kernel.dtype) / time : 0}};
  for (std::size_t level = 0; level < hardware.levels.size(); ++level)
    json[hardware.levels[level].name] =
        metrics.traffic(level) / whole_bandwidth(hardware.levels[level], hardware) / time;
  json["link"] = metrics.sent && hardware.link_bandwidth ? metrics.sent / hardware.link_bandwidth / time : 0;
  return json;
}

void add_segments(Json& timeline, const InspectedStep& step, const Hardware& hardware) {
  const InspectedGraph& inspected = *step.micro_batches.front().graphs[step.busiest_kind];
  for (std::size_t index = 0; index < inspected.segments.size(); ++index) {
    const Segment& segment = inspected.graph.segments[index];
    Json json{{"phase", step.title()}, {"repeats", segment.repeats * as_double(inspected.graph.copies)}};
    for (const InspectedLaunch& launch : inspected.segments[index]) {
      json["launches"].push_back({{"op", segment.ops[launch.op].name},
                                  {"kernel", launch.kernel ? launch.kernel->kernel.name : launch.algorithm},
                                  {"time_us", in_microseconds(launch.metrics.time)},
                                  {"utilisation", utilisation_json(launch, hardware)}});
    }
    timeline.push_back(std::move(json));
  }
}

}  // namespace

Json explanation_json(const Answer& answer) {
  const std::vector<InspectedStep>& steps = answer.outcome.inspected;
  Json timeline = Json::array();
  for (const InspectedStep& step : steps) {
    // A generation shows its prefill and its last decode steps.
    if (answer.trains() || &step == &steps.front() || &step == &steps.back())
      add_segments(timeline, step, answer.setup.device.hardware);
  }
  return {{"title", title_of(answer)},
          {"verdict", verdict_of(answer)},
          {"device", ceilings_json(answer)},
          {"timeline", timeline}};
}

}  // namespace tilesim
