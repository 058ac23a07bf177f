#include "validate/suite.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <mutex>

#include "support/limits.hpp"
#include "validate/row_reader.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {
namespace {

constexpr const char* kCountersEnding = ".ncu.csv";

void check_size(const CsvTable& table) {
  const auto check = [&](std::size_t count, std::size_t most, const char* what) {
    if (count > most)
      throw InputError("{}: has {} {}, and the limit is {}; divide it", table.path, count, what, most);
  };
  const auto generates = [&](const CsvRow& row) {
    const std::string op = lower(table.cell(row, "op"));
    return op == "generate" || op == kServeOp || lower(table.cell(row, "phase")) == "generate";
  };
  check(table.rows.size(), limits::kMeasurements, "rows");
  check(std::ranges::count_if(table.rows, generates), limits::kGenerations, "rows that generate");
}

Prediction prediction_of(Case& one) {
  Answer answer{.setup = *one.setup, .warnings = one.warnings};
  complete(answer, *one.workload);
  const Metrics total = compared_metrics(answer.outcome);
  const Hardware& hardware = one.setup->device.hardware;
  Prediction prediction{.note = join(answer.warnings, "; "),
                        .expected_error_pct = answer.basis.expected_error_pct};
  for (const Measured quantity : all_values<Measured>())
    prediction.values[quantity] = simulated_value(total, hardware, quantity);
  // As an allocator counts it, so without the runtime's reserve.
  prediction.values[Measured::memory_bytes] = answer.capacity.use.total().value;
  if (answer.outcome.served) answer.outcome.result = answer.outcome.served->typical;
  prediction.result = std::move(answer.outcome.result);
  return prediction;
}

}  // namespace

std::optional<double> simulated_value(const Metrics& total, const Hardware& hardware, Measured quantity) {
  if (quantity == Measured::latency_us) return in_microseconds(total.time);
  if (quantity == Measured::energy_j) return total.energy.value;
  for (std::size_t level = 0; level < hardware.levels.size(); ++level) {
    if (name_of(quantity) == hardware.levels[level].name + "_bytes" && quantity != Measured::memory_bytes)
      return total.traffic(level).value;
  }
  return std::nullopt;
}

bool Suite::measures(Measured quantity) const {
  return std::ranges::count(meanings, name_of(quantity), &ColumnMeaning::key) > 0;
}

std::optional<double> Suite::measured(std::size_t row, Measured quantity) const {
  std::string_view column = name_of(quantity);
  const auto named = std::ranges::find(meanings, column, &ColumnMeaning::key);
  if (named == meanings.end()) return std::nullopt;
  if (!table.find(column)) column = table.columns[static_cast<std::size_t>(named - meanings.begin())];
  if (is_missing(table.cell(table.rows[row], column))) return std::nullopt;
  return at_place(
      fmt::format("{}: {}", table.place(table.rows[row]), column), [&]() -> std::optional<double> {
        const std::string text = table.number(table.rows[row], column);
        const double value = parse_number(text);
        // No error can be taken in percent of no traffic.
        if (value == 0 && name_of(quantity).ends_with("_bytes")) return std::nullopt;
        if (value <= 0) throw InputError("must be above 0");
        const bool time = quantity == Measured::latency_us;
        const Bounds sensible = time ? Bounds{1e-6, 1e15} : Bounds{1e-15, 1e24};
        if (value < sensible.low || value > sensible.high)
          throw InputError("must be from {}, not {}", time ? "1e-6 to 1e15" : "1e-15 to 1e24", text);
        return value;
      });
}

std::string Suite::describe(std::size_t row) const {
  std::vector<std::string> words{std::string(table.cell(table.rows[row], "op"))};
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& column = meanings[i].key;
    const std::string& cell = table.rows[row].cells[i];
    const bool telling = is_run_key(column) || is_setup_name(column) || column == "operator" ||
                         column == "model" || column.find('.') != std::string::npos;
    const auto differs = [&](const CsvRow& other) {
      return !other.cells[i].empty() && other.cells[i] != cell;
    };
    if (telling && !cell.empty() && std::ranges::any_of(table.rows, differs))
      words.push_back(fmt::format("{}={}", column, cell));
  }
  return join(words, " ");
}

Model spelled_out_model(const Settings& geometry) {
  Model model = load_model("llama-2-7b");
  model.trained_length = 0;
  change_model(model, geometry);
  return model;
}

Suite read_suite(const std::filesystem::path& path, const RunSpec& overrides) {
  Suite suite{(absolute(path).parent_path().lexically_normal().filename() / path.stem()).string(),
              read_csv(path, "op")};
  check_size(suite.table);
  suite.meanings = meanings_of(suite.table);
  RowReader reader(suite, overrides);
  suite.cases.reserve(suite.table.rows.size());
  for (const CsvRow& row : suite.table.rows) suite.cases.push_back(reader.read(row));
  for (std::size_t index = 0; const auto& [key, near_miss] : suite.meanings) {
    const std::string& column = suite.table.columns[index++];
    const auto filled = [&](const CsvRow& row) { return !trim(row.cells[index - 1]).empty(); };
    const bool strange = key.find('.') != std::string::npos && !reader.knew(column) &&
                         std::ranges::any_of(suite.table.rows, filled);
    if (column.empty() || !(key.empty() || strange)) continue;
    suite.unknown_columns.push_back(
        near_miss.empty() ? column : fmt::format("{} (did you mean '{}'?)", column, near_miss));
  }
  return suite;
}

std::vector<std::filesystem::path> find_suites(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      files.emplace_back(path);
      continue;
    }
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      const std::string name = lower(entry.path().filename().string());
      const bool targets = name == "targets.csv" || name.starts_with("targets-");
      if (name.ends_with(".csv") && !name.ends_with(kCountersEnding) && !targets)
        found.push_back(entry.path());
    }
    if (found.empty()) throw InputError("{}: holds no CSV file", path);
    std::ranges::sort(found);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

std::filesystem::path counters_beside(std::filesystem::path suite) {
  return suite.replace_extension(kCountersEnding);
}

std::vector<Prediction> predict(Suite& suite, Progress progress) {
  std::vector<Prediction> predictions(suite.cases.size());
  std::mutex mutex;
  std::size_t done = 0;
  tbb::parallel_for(std::size_t{0}, predictions.size(), [&](std::size_t row) {
    Case& one = suite.cases[row];
    predictions[row].note = one.problem;
    try {
      if (one.workload) predictions[row] = prediction_of(one);
    } catch (const InputError& error) {
      predictions[row].note = error.what();
    }
    const std::lock_guard lock(mutex);
    progress.report(++done, predictions.size());
  });
  return predictions;
}

}  // namespace tilesim
