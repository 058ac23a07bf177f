#include "targets.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "scratch.hpp"
#include "serving/trace_file.hpp"
#include "study/spec/constraint.hpp"
#include "study/spec/values.hpp"
#include "study/study.hpp"
#include "support/csv.hpp"
#include "support/files.hpp"
#include "validate/harness/benchmark.hpp"
#include "validate/nsight.hpp"
#include "workloads/models/import.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/ops/attention/pattern_text.hpp"
#include "workloads/run/answer.hpp"
#include "workloads/run/requests.hpp"

namespace tilesim::fuzz {
namespace {

void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

// What tilesim wrote itself, it may not refuse.
template <class Read>
auto read_back(const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw std::logic_error(std::string("its own text does not read back: ") + error.what());
  }
}

template <class Parse>
void may_refuse(const Parse& parse) {
  try {
    parse();
  } catch (const InputError& error) {
    expect(*error.what() != '\0', "a refusal says why");
  }
}

std::string file_of(std::string_view name, std::string_view bytes) {
  static const Scratch scratch;
  return scratch.write(name, bytes);
}

const Sources& sources() {
  static const Sources shared = open_sources();
  return shared;
}

const Device& h100() {
  static const Device device = sources().setup({.hardware = "h100"}).device;
  return device;
}

// Several devices would start the network's worker, and the finer details take too long.
void simulate(const RunSpec& spec, const Sources& from) {
  Answer answer = prepare(spec, from);
  Workload workload(answer.run, answer.setup);
  const Run& run = workload.run();
  if (run.devices > 1 || run.conditions.detail != Detail::folded) return;
  complete(answer, workload);
  const Metrics& total = answer.outcome.result.total;
  for (const double figure :
       {total.time.value, total.flops.value, total.energy.value, answer.basis.expected_error_pct,
        answer.capacity.use.total().value, area_of(answer.setup.device.hardware).value})
    expect(std::isfinite(figure) && figure >= 0, "a result is finite and not negative");
}

void text(std::string_view bytes) {
  const std::string decoded = decode_text(std::string(bytes));
  expect(decoded.find('\0') == std::string::npos, "text has no NUL");
  if (!decoded.empty() && static_cast<unsigned char>(bytes.front()) < 0x80 && !bytes.starts_with("+/v") &&
      bytes.front() >= ' ')
    expect(decoded == bytes, "text without a byte-order mark is untouched");
}

void csv(std::string_view bytes) {
  const CsvTable table = parse_csv(decode_text(std::string(bytes)), "a.csv", "op");
  for (const CsvRow& row : table.rows) {
    expect(row.cells.size() == table.columns.size(), "a row has a cell for each column");
    expect(csv_cells(csv_line(row.cells)) == row.cells, "a written row reads back");
  }
}

void quantity(std::string_view bytes) {
  may_refuse([&] { expect(as_double(parse_count(bytes)) == parse_number(bytes), "a count is its number"); });
  const std::initializer_list<Dimension> any{
      {.byte = 1}, {.second = 1}, {.cycle = 1}, {.byte = 1, .second = -1}, {.second = -1, .cycle = 1}};
  const Reading reading = parse_reading(bytes, any);
  expect(std::isfinite(reading.value) && !rounded_text(reading).empty(), "a quantity is finite");
  if (std::abs(reading.value) < 1e-200 || std::abs(reading.value) > 1e200) return;
  const Reading again = read_back([&] { return parse_reading(exact_text(reading), any); });
  expect(std::abs(again.value / reading.value - 1) < 1e-14, "a quantity reads back");
}

void values(std::string_view bytes) {
  const std::vector<std::string> items = split(decode_text(std::string(bytes)), ',');
  const auto check = [&](Domain domain, bool sampled) {
    const Values found(items, domain, sampled);
    expect(found.size() >= 1 && found.size() <= kMostPoints, "a key has a bounded number of values");
    for (const std::string& value : {found.at(0), found.at(found.size() - 1), found.sample(hash_text(bytes))})
      expect(!value.empty(), "no value is empty");
    found.type();
  };
  may_refuse([&] { check(Domain::whole, false); });
  may_refuse([&] { check(Domain::whole, true); });
  check(Domain::continuous, true);
}

void constraint(std::string_view bytes) {
  const Columns columns{
      {"fits", CellType::flag}, {"time_us"}, {"energy_j"}, {"hbm_bytes"}, {"bound", CellType::text}};
  expect(!Constraint(bytes, columns).met_by(Row(columns.size())), "an empty cell meets no constraint");
}

void pattern(std::string_view bytes) {
  std::shared_ptr<const AttentionPattern> parsed;
  Fields fields;
  add_fields(fields, parsed);
  fields.set("pattern", bytes);
  const std::string printed = fields.find("pattern")->print();
  read_back([&] { fields.set("pattern", printed); });
  expect(fields.find("pattern")->print() == printed, "a pattern reads back");
  simulate(
      {.hardware = "h100",
       .op = "attention",
       .options =
           {{"q_len", "300"}, {"kv_len", "512"}, {"heads", "2"}, {"head_dim", "64"}, {"pattern", printed}}},
      sources());
}

void config(std::string_view bytes) {
  const Model model = import_config(Config::parse(decode_text(std::string(bytes))));
  read_back([&] { return load_model(file_of("imported.toml", model_toml(model))); });
}

void model(std::string_view bytes) { load_model(file_of("model.toml", bytes)); }

void hardware(std::string_view bytes) {
  const Hardware loaded = load_hardware(file_of("hardware.toml", bytes));
  expect(std::isfinite(area_of(loaded).value), "an area is finite");
}

void system(std::string_view bytes) { load_system(file_of("system.toml", bytes), h100().hardware); }
void profile(std::string_view bytes) { load_profile(file_of("profile.toml", bytes)); }
void stack(std::string_view bytes) { load_stack(file_of("stack.toml", bytes), h100()); }

void study(std::string_view bytes) {
  const Study parsed(read_study(file_of("study.toml", bytes)));
  expect(parsed.size() >= 1 && parsed.size() <= kMostPoints, "a study has a bounded number of points");
}

void workload(std::string_view bytes) {
  simulate({.hardware = "h100", .workload = file_of("workload.json", bytes)}, open_sources());
}

void requests(std::string_view bytes) {
  for (const Sequences& sequences : read_requests(file_of("requests.csv", bytes)).batch)
    expect(sequences.q_len >= 1 && sequences.kv_len >= sequences.q_len, "a request has new tokens");
}

void arrivals(std::string_view bytes) {
  std::vector<std::string> warnings;
  Seconds last;
  for (const serving::Request& request :
       serving::parse_trace(decode_text(std::string(bytes)), "a.csv", warnings).requests) {
    expect(request.arrival >= last && std::isfinite(request.arrival.value), "requests arrive in order");
    last = request.arrival;
  }
}

void measurements(std::string_view bytes) {
  const Suite suite = read_suite(file_of("rows.csv", bytes), {});
  for (std::size_t row = 0; row < suite.cases.size(); ++row) {
    expect(suite.cases[row].workload || !suite.cases[row].problem.empty(), "a row is ready, or says why not");
    expect(std::isnormal(suite.measured(row, Measured::latency_us).value_or(1)),
           "a measured time can be divided by");
  }
}

void nsight(std::string_view bytes) {
  for (const auto& [row, counters] : read_nsight(file_of("counters.csv", bytes))) {
    for (const Bytes counted : {counters.dram.value_or(Bytes{}), counters.l2.value_or(Bytes{})})
      expect(std::isfinite(counted.value) && counted.value >= 0, "counted bytes are finite and not negative");
  }
}

// A line for each option or --set, as KEY=VALUE.
void run(std::string_view bytes) {
  RunSpec spec{.hardware = "h100"};
  for (const std::string& line : split(bytes, '\n')) {
    if (line.empty()) continue;
    const auto [key, value] = parse_setting(line);
    spec.change(key, value);
  }
  simulate(spec, sources());
}

}  // namespace

bool feed(std::string_view target, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"config", config},     {"constraint", constraint},
      {"csv", csv},           {"arrivals", arrivals},
      {"hardware", hardware}, {"measurements", measurements},
      {"model", model},       {"nsight", nsight},
      {"pattern", pattern},   {"profile", profile},
      {"quantity", quantity}, {"requests", requests},
      {"run", run},           {"stack", stack},
      {"study", study},       {"system", system},
      {"text", text},         {"values", values},
      {"workload", workload}};
  const auto found = targets.find(target);
  if (found == targets.end())
    throw std::invalid_argument(fmt::format("no fuzz target is named '{}'", target));
  try {
    found->second(bytes);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace tilesim::fuzz
