#include "study/rows/result_columns.hpp"

#include <cmath>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/package.hpp"

namespace tilesim {
namespace {

struct Measure {
  const char* name;
  RunKind needs;
  CellType type;
  Cell (*of)(const Answer&);

  bool is_in(RunKind kind) const {
    return kind == needs || needs <= (kind == RunKind::training ? RunKind::step : kind);
  }
};

Cell whole_bytes(Bytes bytes) { return std::round(bytes.value); }

const Metrics& total_of(const Answer& answer) { return answer.outcome.result.total; }

Cell worst_percent(const Distribution& times) {
  return times.percentiles.empty() ? Cell() : Cell(in_microseconds(times.percentiles[99]));
}

constexpr Measure kMeasures[] = {
    {"ttft_us", RunKind::generation, CellType::number,
     [](const Answer& a) { return Cell(in_microseconds(a.outcome.first_token)); }},
    {"tpot_us", RunKind::generation, CellType::number,
     [](const Answer& a) {
       return a.time_per_token() ? Cell(in_microseconds(*a.time_per_token())) : Cell();
     }},
    {"tokens_per_s", RunKind::step, CellType::number,
     [](const Answer& a) { return Cell(a.tokens() / total_of(a).time.value); }},
    {"steady_tokens_per_s", RunKind::step, CellType::number,
     [](const Answer& a) { return Cell(a.tokens() / a.outcome.period.value); }},
    {"energy_per_token_j", RunKind::step, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.energy.value / a.tokens()); }},
    {"tokens_per_s_per_device", RunKind::serving, CellType::number,
     [](const Answer& a) { return Cell(a.tokens() / total_of(a).time.value / as_double(a.run.devices)); }},
    {"goodput_tokens_per_s", RunKind::serving, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.served->good_tokens / total_of(a).time.value); }},
    {"slo_attainment", RunKind::serving, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.served->attainment()); }},
    {"usd_per_million_tokens", RunKind::serving, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.served->usd_per_million_tokens()); }},
    {"percentiles.ttft_us.p99", RunKind::serving, CellType::number,
     [](const Answer& a) { return worst_percent(a.outcome.served->ttft); }},
    {"percentiles.tpot_us.p99", RunKind::serving, CellType::number,
     [](const Answer& a) { return worst_percent(a.outcome.served->tpot); }},
    {"preemptions", RunKind::serving, CellType::integer,
     [](const Answer& a) { return Cell(a.outcome.served->preemptions); }},
    {"mfu", RunKind::training, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.trained->mfu); }},
    {"train_days", RunKind::training, CellType::number,
     [](const Answer& a) { return a.run.training.tokens > 0 ? Cell(a.training_days()) : Cell(); }},
    {"max_batch", RunKind::step, CellType::integer,
     [](const Answer& a) { return a.trains() ? Cell() : Cell(a.max_batch()); }},
    {"clock_mhz", RunKind::single_operator, CellType::number,
     [](const Answer& a) { return Cell(a.outcome.result.clock.value / 1e6); }},
    {"flops", RunKind::single_operator, CellType::number,
     [](const Answer& a) { return Cell(std::round(total_of(a).flops.value)); }},
    {"traffic_bytes.hbm", RunKind::single_operator, CellType::number,
     [](const Answer& a) { return whole_bytes(total_of(a).traffic(a.setup.device.hardware.main_level())); }},
    {"memory_bytes.weights", RunKind::step, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.use.weights); }},
    {"memory_bytes.kv_cache", RunKind::step, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.use.kv_cache); }},
    {"memory_bytes.activations", RunKind::step, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.use.activations); }},
    {"memory_bytes.gradients", RunKind::training, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.use.gradients); }},
    {"memory_bytes.optimizer", RunKind::training, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.use.optimizer); }},
    {"memory_bytes.reserve", RunKind::step, CellType::number,
     [](const Answer& a) { return whole_bytes(a.capacity.reserve); }},
    {"expected_error_pct", RunKind::single_operator, CellType::number,
     [](const Answer& a) { return Cell(std::round(10 * a.basis.expected_error_pct) / 10); }},
};

Row headline_cells(const Metrics& metrics, const Hardware& hardware, bool fits, Count devices) {
  return {in_microseconds(metrics.time),
          std::string(metrics.bound(hardware)),
          metrics.energy.value,
          area_of(hardware).value,
          fits,
          devices};
}

}  // namespace

Columns total_columns() {
  return {{"time_us"},  {"bound", CellType::text}, {"energy_j"},
          {"area_mm2"}, {"fits", CellType::flag},  {"devices", CellType::integer}};
}

Row total_cells(const std::vector<Answer>& answers, const std::vector<double>& weights) {
  Metrics sum;
  bool fits = true;
  Count devices = 1;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    sum.add(total_of(answers[index]), weights[index]);
    fits = fits && answers[index].capacity.fits;
    devices = std::max(devices, answers[index].run.devices);
  }
  return headline_cells(sum, answers.front().setup.device.hardware, fits, devices);
}

Columns chip_columns() { return {{"mean_power_w"}, {"cost_usd"}, {"buildable", CellType::flag}}; }

Row chip_cells(const std::vector<Answer>& answers, const std::vector<double>& weights) {
  Joules energy;
  Seconds time;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    energy += total_of(answers[index]).energy * weights[index];
    time += total_of(answers[index]).time * weights[index];
  }
  const Device& device = answers.front().setup.device;
  return {(energy / time).value, std::round(cost_of(device.hardware)), broken_limits(device).empty()};
}

Columns result_columns(RunKind kind) {
  Columns columns = total_columns();
  for (const Measure& measure : kMeasures) {
    if (measure.is_in(kind)) columns.push_back({measure.name, measure.type});
  }
  return columns;
}

RunKind kind_of(const Answer& answer) {
  if (answer.run.service) return RunKind::serving;
  if (!answer.run.model) return RunKind::single_operator;
  if (answer.trains()) return RunKind::training;
  return answer.generates() ? RunKind::generation : RunKind::step;
}

Row result_cells(const Answer& answer, RunKind kind) {
  const RunKind own = kind_of(answer);
  Row row = headline_cells(total_of(answer), answer.setup.device.hardware, answer.capacity.fits,
                           answer.run.devices);
  for (const Measure& measure : kMeasures) {
    if (measure.is_in(kind)) row.push_back(measure.is_in(own) ? measure.of(answer) : Cell());
  }
  return row;
}

}  // namespace tilesim
