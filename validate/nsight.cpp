#include "validate/nsight.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

// ncu scales its units by powers of 1000, and groups digits with commas.
Bytes read_bytes(std::string_view value, std::string_view unit) {
  constexpr double kMostBytes = 1e21;
  const std::pair<std::string_view, double> units[] = {{"byte", 1},    {"kbyte", 1e3},  {"mbyte", 1e6},
                                                       {"gbyte", 1e9}, {"tbyte", 1e12}, {"sector", 32}};
  const std::string_view whole = value.substr(0, value.find('.'));
  for (std::size_t comma = value.find(','); comma != std::string_view::npos;
       comma = value.find(',', comma + 1)) {
    if (comma > whole.size() || (whole.size() - comma) % 4 != 0) {
      throw InputError("'{}' has a decimal comma; export it again with LC_ALL=C", value);
    }
  }
  std::string digits(value);
  std::erase(digits, ',');
  for (const auto& [name, scale] : units) {
    if (lower(unit) != name) continue;
    const double count = parse_number(digits);
    if (count < 0 || count * scale > kMostBytes) throw InputError("'{}' {} is out of range", value, unit);
    // A spreadsheet may have taken ncu's comma for a decimal one.
    if (scale < 1e3 && count != std::floor(count))
      throw InputError("'{}' is not a whole number of {}s; use the file as ncu wrote it", value, name);
    return {std::round(count * scale)};
  }
  throw InputError("'{}' is not a unit of bytes", unit);
}

// The number in an NVTX range named "LABEL N". ncu lists a kernel's ranges among its other columns.
std::optional<Count> range_number(const CsvRow& launch, std::string_view label) {
  for (const std::string_view cell : launch.cells) {
    for (std::size_t at = cell.find(label); at != std::string::npos; at = cell.find(label, at + 1)) {
      if (at > 0 && std::string_view(":\" /").find(cell[at - 1]) == std::string::npos) continue;
      const std::string_view rest = cell.substr(at + label.size());
      const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
      if (!digits.empty() && parse_count(digits) > 0) return parse_count(digits);
    }
  }
  return std::nullopt;
}

// The ways in which a level's traffic may have been collected, the best first; each is a sum of metrics.
using Recipes = std::vector<std::vector<std::string>>;
// Every GPU has the first. Blackwell's graphics chips have the last in place of the second.
const Recipes kDram{{"dram__bytes.sum"},
                    {"dram__bytes_read.sum", "dram__bytes_write.sum"},
                    {"dram__bytes_op_read.sum", "dram__bytes_op_write.sum"}};
// Requests from the cores, as the simulator counts them; the whole of lts__t_bytes also has fills and
// crossings.
const Recipes kL2{{"lts__t_sectors_srcunit_tex.sum"}, {"lts__t_bytes.sum"}};

using NcuMetrics = std::map<std::string, Bytes>;

bool is_wanted(const std::string& metric) {
  const auto uses = [&](const std::vector<std::string>& recipe) {
    return std::ranges::count(recipe, metric) > 0;
  };
  return std::ranges::any_of(kDram, uses) || std::ranges::any_of(kL2, uses);
}

std::optional<Bytes> total(const NcuMetrics& metrics, const Recipes& recipes) {
  for (const auto& recipe : recipes) {
    if (!std::ranges::all_of(recipe, [&](const std::string& metric) { return metrics.contains(metric); }))
      continue;
    Bytes sum;
    for (const std::string& metric : recipe) sum += metrics.at(metric);
    return sum;
  }
  return std::nullopt;
}

// The kernels of one row, by the cells that identify each. Several sections may show the same metric of one.
struct ProfiledRow {
  std::map<std::vector<std::string>, NcuMetrics> launches;
  std::optional<Count> steady_calls;

  // A sum that lacks one kernel would pass for the row's, so it is no figure at all.
  std::optional<Bytes> per_call(const Recipes& recipes) const {
    Bytes sum;
    for (const auto& launch : launches) {
      const std::optional<Bytes> bytes = total(launch.second, recipes);
      if (!bytes) return std::nullopt;
      sum += *bytes;
    }
    return sum / as_double(steady_calls.value_or(1));
  }
};

// The details page has a line for each metric; the raw page a column, with the units in its first line.
void read_line(const CsvTable& table, const CsvRow& line, ProfiledRow& row) {
  const auto values = std::ranges::find_if(table.columns, [](const std::string& column) {
    return column == "section_name" || column.starts_with("metric_");
  });
  NcuMetrics& metrics =
      row.launches[{line.cells.begin(), line.cells.begin() + (values - table.columns.begin())}];
  const auto note = [&](const std::string& metric, std::string_view column, std::string_view unit) {
    if (!is_wanted(metric)) return;
    // This is how ncu shows a metric that the GPU lacks, or that it failed to collect.
    const std::string text = lower(table.cell(line, column));
    if (text.empty() || text.ends_with("n/a") || text.ends_with("nan")) return;
    const bool decimal_commas = table.decimal_marks[table.find(column).value()] == ',';
    metrics.emplace(metric, read_bytes(decimal_commas ? table.number(line, column) : text, trim(unit)));
  };
  note(lower(table.cell(line, "metric_name")), "metric_value", table.cell(line, "metric_unit"));
  for (std::size_t i = 0; i < table.columns.size(); ++i)
    note(table.columns[i], table.columns[i], table.rows.front().cells[i]);
  row.steady_calls = range_number(line, "steady ");
}

// As ncu runs it by default: alone, after a flush, and only until its last block ends.
Metrics simulated_flushed(const Case& one) {
  Run run = one.workload->run();
  run.conditions.cache = CacheState::cold;
  run.conditions.launch = LaunchMode::kernel;
  run.conditions.sustained = {};
  Setup setup = *one.setup;
  setup.stack.benchmark.flushes = true;
  setup.stack.benchmark.rotates_operands = false;
  return Workload(run, setup).simulate(setup.device, setup.stack).result.total;
}

// Flushing between a row's kernels sends to memory what would have been handed on in L2. The partial sums of
// a split kernel are too few to matter, but a layer's activations and standard attention's scores are not.
bool hands_on_through_cache(const Run& run) {
  return run.model || std::ranges::count(run.spec.options, Setting{"attention", "standard"}) > 0;
}

}  // namespace

std::map<std::size_t, Counters> read_nsight(const std::filesystem::path& path) {
  const CsvTable table = read_csv(path, "kernel_name");
  std::map<std::size_t, ProfiledRow> rows;
  for (const CsvRow& line : table.rows) {
    at_place(table.place(line), [&] {
      if (const auto number = range_number(line, "row "))
        read_line(table, line, rows[static_cast<std::size_t>(*number - 1)]);
    });
  }
  std::map<std::size_t, Counters> counted;
  for (const auto& [index, row] : rows) {
    const Counters counters{row.per_call(kDram), row.per_call(kL2), row.steady_calls.has_value()};
    if (counters.dram || counters.l2) counted[index] = counters;
  }
  if (counted.empty()) {
    throw InputError(
        "{}: has no DRAM or L2 bytes inside a range named 'row N'; profile tilesim-probe --once with --nvtx "
        "--metrics {},{}",
        path.string(), join(kDram.front(), ","), kL2.front().front());
  }
  return counted;
}

std::vector<TrafficComparison> compare_traffic(const Suite& suite, const std::vector<Prediction>& predictions,
                                               const std::map<std::size_t, Counters>& counted) {
  std::vector<TrafficComparison> compared;
  for (const auto& [row, counters] : counted) {
    if (row >= predictions.size()) {
      throw InputError("the counters have a row {}, and {} has only {} rows", row + 1, suite.table.path,
                       predictions.size());
    }
    if (!predictions[row].result) continue;
    const Case& one = suite.cases[row];
    const Run& run = one.workload->run();
    const bool flushed = !counters.steady;
    const Metrics metrics = flushed ? simulated_flushed(one) : predictions[row].result->total;
    const auto& levels = one.setup->device.hardware.levels;
    for (std::size_t level = 0; level < levels.size(); ++level) {
      const std::string& name = levels[level].name;
      if (name == "l2" && counters.l2) compared.push_back({row, name, *counters.l2, metrics.traffic(level)});
      if (name != "hbm" || !counters.dram || (flushed && hands_on_through_cache(run))) continue;
      Bytes simulated = metrics.traffic(level);
      // A read is simulated as one pass out of many, and after a flush the probe makes only the first.
      const OpResult& first = predictions[row].result->ops.front();
      if (flushed && first.count < 1) simulated = first.metrics.compulsory / first.count;
      compared.push_back({row, name, *counters.dram, simulated});
    }
  }
  return compared;
}

}  // namespace tilesim
