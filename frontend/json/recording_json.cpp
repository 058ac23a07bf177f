#include "frontend/json/recording_json.hpp"

#include <numeric>

namespace tilesim {
namespace {

Seconds sum_of(const std::vector<Seconds>& times) {
  return std::accumulate(times.begin(), times.end(), Seconds{});
}

struct Tally {
  Count kernels = 0;
  Seconds time;

  void add(const RecordedRuns& runs) {
    kernels += runs.kernels * std::ssize(runs.times);
    time += sum_of(runs.times);
  }
};

// All the operators of one name, which have one shape.
struct TracedOp {
  const RecordedRuns* first = nullptr;
  Tally measured;
  double calls = 0;
  Seconds waited;
  const OpResult* result = nullptr;

  // One that runs beside another adds less time than it takes.
  Seconds predicted() const {
    return first->simulated ? max(result->metrics.time, result->metrics.busy) : measured.time;
  }
};

std::map<std::string, TracedOp> traced_ops(const WorkloadFile& file, const std::optional<Answer>& answer) {
  std::map<std::string, TracedOp> ops;
  for (const RecordedRuns& runs : file.recorded) {
    TracedOp& op = ops.try_emplace(runs.op, TracedOp{&runs}).first->second;
    op.measured.add(runs);
    op.calls += as_double(runs.times.size());
    op.waited += sum_of(runs.waits);
  }
  if (!answer) return ops;
  for (const OpResult& result : answer->outcome.result.ops) {
    if (const auto found = ops.find(result.name); found != ops.end()) found->second.result = &result;
  }
  return ops;
}

Json traced_op_json(const TracedOp& op, const std::optional<Answer>& answer) {
  const bool simulated = op.first->simulated;
  return {
      {"name", op.first->op},
      {"kernel", op.first->kernel},
      {"count", exact_number(op.calls)},
      {"kernels", op.measured.kernels},
      {"measured_us", in_microseconds(op.measured.time)},
      {"predicted_us", simulated ? Json(in_microseconds(op.predicted())) : Json()},
      {"error_pct",
       simulated && op.measured.time ? Json(100 * (op.predicted() / op.measured.time - 1)) : Json()},
      {"bound", simulated ? Json(op.result->metrics.bound(answer.value().setup.device.hardware)) : Json()},
      {"host_wait_us", in_microseconds(op.waited)}};
}

Json totals_json(const WorkloadFile& file, const std::map<std::string, TracedOp>& ops) {
  Tally all, matched, linked, both, copies;
  Seconds predicted, waited, end;
  for (const RecordedRuns& runs : file.recorded) {
    waited += sum_of(runs.waits);
    end = max(end, runs.starts.back() + runs.times.back());
    (runs.kernels > 0 ? all : copies).add(runs);
    if (runs.kernels == 0) continue;
    if (runs.linked) linked.add(runs);
    if (runs.simulated) matched.add(runs);
    if (runs.simulated && runs.linked) both.add(runs);
  }
  for (const auto& [name, op] : ops)
    predicted += op.first->simulated && op.measured.kernels > 0 ? op.predicted() : Seconds{};
  return {{"kernels", all.kernels},
          {"measured_us", in_microseconds(all.time)},
          {"matched_kernels", matched.kernels},
          {"matched_us", in_microseconds(matched.time)},
          {"predicted_us", in_microseconds(predicted)},
          {"linked_kernels", linked.kernels},
          {"linked_us", in_microseconds(linked.time)},
          {"linked_matched_us", in_microseconds(both.time)},
          {"copies_us", in_microseconds(copies.time)},
          {"host_wait_us", in_microseconds(waited)},
          {"span_us", in_microseconds(end)}};
}

struct Ran {
  Seconds start;
  Seconds time;
  const TracedOp* op;
};

std::string_view kind_of_work(const TracedOp& op) {
  if (!op.first->simulated) return "not simulated";
  if (op.result->component == Component::network) return "collectives";
  if (op.result->component == Component::attention && op.result->kind != "gemm" && op.result->metrics.flops)
    return "attention";
  return op.result->metrics.flops ? "products" : "row kernels";
}

Json lane_json(const char* name, const std::vector<Ran>& runs, Seconds span) {
  constexpr std::size_t kColumns = 850;
  std::vector<std::map<std::string_view, double>> columns(kColumns);
  for (const auto& [start, time, op] : runs) {
    const double from = start / span * kColumns;
    const double to = std::min<double>(kColumns, (start + time) / span * kColumns);
    for (auto column = static_cast<std::size_t>(from); as_double(column) < to; ++column)
      columns[column][kind_of_work(*op)] +=
          std::min(to, as_double(column + 1)) - std::max(from, as_double(column));
  }
  Json json{{"name", name}, {"span_us", in_microseconds(span)}};
  for (const auto& shares : columns) {
    std::pair<std::string_view, double> most;
    double busy = 0;
    for (const auto& share : shares) {
      busy += share.second;
      if (share.second > most.second) most = share;
    }
    json["columns"].push_back({{"kind", most.first}, {"busy", std::min(1.0, busy)}});
  }
  return json;
}

}  // namespace

Json recording_json(const WorkloadFile& file, const std::optional<Answer>& answer, Count listed) {
  const std::map<std::string, TracedOp> ops = traced_ops(file, answer);
  // Those whose `amount` is above zero, the largest first.
  const auto ranked = [&](std::size_t most, const std::function<Seconds(const TracedOp&)>& amount) {
    std::vector<const TracedOp*> order;
    for (const auto& [name, op] : ops) {
      if (amount(op) > Seconds{}) order.push_back(&op);
    }
    std::ranges::stable_sort(order, std::greater{}, [&](const TracedOp* op) { return amount(*op); });
    order.resize(std::min(order.size(), most));
    Json rows = Json::array();
    for (const TracedOp* op : order) rows.push_back(traced_op_json(*op, answer));
    return rows;
  };
  const auto few = static_cast<std::size_t>(listed);
  Json json = versioned();
  json["name"] = file.name;
  json["hw"] = answer ? answer->setup.device.hardware.name : file.recorded_on;
  json["stack"] = answer ? answer->setup.stack.name : file.stack;
  json["trace"] = totals_json(file, ops);
  json["ops"] = ranked(ops.size(), [](const TracedOp& op) { return op.measured.time; });
  json["furthest"] = ranked(few, [](const TracedOp& op) { return op.measured.time - op.predicted(); });
  json["host_waits"] = ranked(few, [](const TracedOp& op) { return op.waited; });
  json["warnings"] = file.notes;
  return json;
}

Json recording_timelines_json(const WorkloadFile& file, const std::optional<Answer>& answer) {
  const std::map<std::string, TracedOp> ops = traced_ops(file, answer);
  std::vector<Ran> ran;
  Seconds span;
  for (const RecordedRuns& runs : file.recorded) {
    for (std::size_t run = 0; run < runs.times.size(); ++run) {
      ran.push_back({runs.starts[run], runs.times[run], &ops.at(runs.op)});
      span = max(span, runs.starts[run] + runs.times[run]);
    }
  }
  std::ranges::stable_sort(ran, {}, &Ran::start);
  std::vector<Ran> packed;
  std::vector<Ran> simulated;
  Seconds measured_end;
  Seconds simulated_end;
  for (const auto& [start, time, op] : ran) {
    measured_end += packed.emplace_back(Ran{measured_end, time, op}).time;
    const Seconds own = op->first->simulated ? op->predicted() / op->calls : time;
    simulated_end += simulated.emplace_back(Ran{simulated_end, own, op}).time;
  }
  const Seconds longer = max(measured_end, simulated_end);
  return {lane_json("As it ran", ran, span), lane_json("Measured, without gaps", packed, longer),
          lane_json("Simulated", simulated, longer)};
}

}  // namespace tilesim
