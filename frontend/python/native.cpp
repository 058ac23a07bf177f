// tilesim._native: strings and JSON in and out, and no state. The typed API is in tilesim/*.py.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <oneapi/tbb/global_control.h>

#include <chrono>
#include <cstdio>

#include "frontend/cli/commands.hpp"
#include "frontend/cli/printing.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/trace/trace.hpp"
#include "hw_models/hardware_file.hpp"
#include "sim/network/worker.hpp"
#include "study/pareto.hpp"
#include "study/sweep.hpp"
#include "support/files.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/saving.hpp"
#include "workloads/jobs/sources.hpp"
#include "workloads/model/hub_cache.hpp"
#include "workloads/model/model_file.hpp"

namespace tilesim::python {
namespace {

namespace nb = nanobind;
using Strings = std::vector<std::string>;

// Collects what is printed to one of C's streams, which Python's own do not use. The GIL keeps two captures
// apart.
class Capture {
 public:
  explicit Capture(std::FILE*& stream) : stream_(stream), original_(stream) {
    std::FILE* memory = open_memstream(&text_, &size_);
    if (memory == nullptr) throw std::bad_alloc();
    stream_ = memory;
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    std::fclose(std::exchange(stream_, original_));
    std::free(text_);
  }

  std::string text() const {
    std::fflush(stream_);
    return {text_, size_};
  }

 private:
  std::FILE*& stream_;
  std::FILE* original_;
  char* text_ = nullptr;
  std::size_t size_ = 0;
};

template <class Value>
std::string printed(void (*print)(const Value&), const Value& value) {
  const nb::gil_scoped_acquire lock;
  const Capture capture(stdout);
  print(value);
  return capture.text();
}

// Question::change takes any unknown key for one of --set; here those begin with "set.".
Question question_of(const Settings& options) {
  constexpr std::string_view kSet = "set.";
  Question question;
  for (const auto& [key, value] : options) {
    const std::size_t changes = question.set.size();
    if (key.starts_with(kSet)) {
      question.set.push_back(fmt::format("{}={}", key.substr(kSet.size()), value));
      continue;
    }
    question.change(key, value);
    if (question.set.size() == changes) continue;
    Job job{.op = question.op.empty() ? "step" : lower(question.op)};
    Strings known{"hw", "profile", "stack", "system", "set", "map"};
    if (question.op.empty()) known.insert(known.end(), {"model", "layer", "requests", "workload"});
    const Fields fields = fields_of(job);
    for (const Field& field : fields.all()) known.push_back(field.key);
    throw unknown_name("option", key, known);
  }
  return question;
}

Strings simulate(const Settings& options, const std::string& output) {
  const Question question = question_of(options);
  if (output == "workload") return {saved_workload(question)};
  if (output == "kernels") return {saved_kernels(question)};
  if (output == "trace") require_traceable(question);
  const Answer answer = ask(question, output != "answer");
  if (output == "trace") return {perfetto_trace(answer)};
  if (output == "graph") return {dot_graph(answer)};
  const bool explained = output == "explanation";
  return {dump(answer_json(answer, explained), -1),
          printed(explained ? cli::print_explanation : cli::print_answer_table, answer)};
}

Strings compare_runs(const Settings& options, const Strings& devices, const Strings& variants,
                     const Strings& labels, bool explained) {
  Comparison comparison = compare(question_of(options), devices, variants, explained);
  for (std::size_t run = 0; run < labels.size(); ++run) comparison.runs.at(run).label = labels[run];
  return {dump(comparison_json(comparison, explained), -1), printed(cli::print_comparison, comparison)};
}

std::string rank_resources(const Settings& options) {
  const Sensitivity found = sensitivity_of(question_of(options));
  return dump({{"rows", sensitivity_rows(found)}, {"warnings", found.baseline.warnings}}, -1);
}

Json cells_json(const Row& row) {
  Json cells = Json::array();
  for (const Cell& cell : row) cells.push_back(cell_json(cell));
  return cells;
}

Row row_of(const Json& cells, const Columns& columns) {
  Row row;
  for (const Json& cell : cells) {
    const std::string text = cell.is_string() ? cell.get<std::string>()
                             : cell.is_null() ? ""
                                              : dump(cell, -1);
    row.push_back(parse_cell(text, columns.at(row.size()).type));
  }
  return row;
}

std::string search_layouts(const Settings& options, const std::string& devices, const std::string& max_time) {
  const Count count = at_place("devices", [&] { return parse_count(devices); });
  Seconds limit;
  if (!max_time.empty()) {
    limit.value =
        at_place("max_time", [&] { return parse_reading(max_time, {Dimension{.second = 1}}).value; });
    if (limit.value <= 0) throw InputError("max_time: must be above 0");
  }
  const LayoutRanking ranking = rank_layouts(question_of(options), count, limit);
  Json json{{"columns", columns_json(ranking.columns)}, {"warnings", ranking.warnings}};
  for (const Row& row : ranking.rows) json["rows"].push_back(cells_json(row));
  return dump(json, -1);
}

// A study is a file, or else the keys of one, each with its list of values.
using Entries = std::vector<std::pair<std::string, Strings>>;

Study study_of(const std::string& file, const Entries& entries) {
  constexpr std::string_view kVary = "vary.";
  if (!file.empty()) {
    const StudySpec spec = read_study(file);
    return at_place(file, [&] { return Study(spec); });
  }
  StudySpec spec;
  for (const auto& [key, values] : entries) {
    if (key.starts_with(kVary)) {
      spec.vary(key.substr(kVary.size()), values);
    } else {
      spec.change(key, join(values, ","));
    }
  }
  return Study(std::move(spec));
}

std::string check_study(const std::string& file, const Entries& entries) {
  const Study study = study_of(file, entries);
  return dump({{"size", study.size()},
               {"columns", columns_json(study.columns())},
               {"fingerprint", study.fingerprint()},
               {"files", study.files()},
               {"warnings", study.warnings()}},
              -1);
}

std::string study_rows(const std::string& file, const Entries& entries, Count first, Count end, Count jobs) {
  // Another Python thread may keep the GIL for milliseconds, so it is not asked for at every row.
  constexpr std::chrono::milliseconds kBetweenChecks{50};
  auto checked = std::chrono::steady_clock::now();
  Strings rows;
  run_points(study_of(file, entries), {first, end}, jobs, [&](const Row& row) {
    rows.push_back(dump(cells_json(row), -1));
    if (std::chrono::steady_clock::now() - checked < kBetweenChecks) return true;
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    checked = std::chrono::steady_clock::now();
    return true;
  });
  return '[' + join(rows, ",") + ']';
}

std::string study_page(const std::string& file, const Entries& entries, const std::string& rows) {
  const Study study = study_of(file, entries);
  const Json all = Json::parse(rows);
  const RowSource source = [&](const auto& use) {
    for (const Json& cells : all) use(row_of(cells, study.columns()));
  };
  return dump(sweep_page_json(study, source), -1);
}

std::vector<Count> front_of(const Strings& names, const std::vector<std::vector<double>>& rows) {
  Columns columns;
  for (const std::string& name : names) columns.push_back({name});
  ParetoFront front(columns);
  for (const std::vector<double>& numbers : rows) front.add(Row(numbers.begin(), numbers.end()));
  return front.members();
}

// A forked child would wait for oneTBB's threads, which it does not have. They start again on demand.
void end_idle_threads() {
  tbb::task_scheduler_handle handle{tbb::attach{}};
  tbb::finalize(handle, std::nothrow);
}

std::string report_of(const std::string& text) {
  const Json json = Json::parse(text);
  if (json.contains("front")) return sweep_report(json);
  return json.contains("runs") ? comparison_report(json) : run_report(json);
}

Strings show(const std::string& kind, const std::string& source, const Strings& set,
             const std::string& format) {
  cli::Arguments arguments;
  (kind == "hw" ? arguments.hardware : arguments.model) = source;
  arguments.set = set;
  arguments.format = format;
  const Capture result(stdout);
  const Capture remarks(stderr);
  (kind == "hw" ? cli::hw_show : cli::model_show)(arguments);
  return {result.text(), remarks.text()};
}

Strings presets(const std::string& kind) {
  if (kind == "hw") return device_catalog().names();
  if (kind == "model") return model_catalog().names();
  if (kind == "stack") return stack_catalog().names();
  if (kind == "system") return system_catalog().names();
  return kind == "profile" ? profile_catalog().names() : Strings();
}

Settings read_document(const std::string& path) {
  Settings entries;
  for (const Entry& entry : parse_document(read_text(path), path).entries)
    entries.emplace_back(entry.key, entry.text);
  return entries;
}

void define(nb::module_& module) {
  using nb::arg;
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  const nb::exception<InputError> error(module, "InputError", PyExc_ValueError);
  error.attr("__module__") = "tilesim";
  error.attr("__doc__") = "Bad input. The message names the cause.";
  module.attr("version") = TILESIM_VERSION;
  module.attr("format_version") = kFormatVersion;

  module.def("simulate", simulate, arg("options"), arg("output"), unlocked);
  module.def("compare", compare_runs, arg("options"), arg("devices"), arg("variants"), arg("labels"),
             arg("explained"), unlocked);
  module.def("sensitivity", rank_resources, arg("options"), unlocked);
  module.def("layouts", search_layouts, arg("options"), arg("devices"), arg("max_time"), unlocked);
  module.def("check_study", check_study, arg("file"), arg("entries"), unlocked);
  module.def("study_rows", study_rows, arg("file"), arg("entries"), arg("first"), arg("end"), arg("jobs"),
             unlocked);
  module.def("study_page", study_page, arg("file"), arg("entries"), arg("rows"), unlocked);
  module.def("front", front_of, arg("names"), arg("rows"), unlocked);
  module.def("end_idle_threads", end_idle_threads);
  module.def(
      "locate",
      [](const std::string& folder, const std::string& name) { return Sources(folder).locate(name); },
      arg("folder"), arg("name"));
  module.def("report", report_of, arg("json"), unlocked);
  module.def("show", show, arg("kind"), arg("source"), arg("set"), arg("format"));
  module.def("presets", presets, arg("kind"));
  module.def("read_document", read_document, arg("path"));
  module.def(
      "read_workload", [](const std::string& path) { return read_workload(path).text; }, arg("path"));
  module.def("require_writable", require_writable, arg("outputs"), arg("inputs"));
  module.def(
      "write_text", [](const std::string& path, const std::string& text) { write_text(path, text); },
      arg("path"), arg("text"), unlocked);
  module.def("hub_cache", [] { return hub_cache().string(); });
  module.def(
      "is_cached", [](const std::string& id) { return cached_config(id).has_value(); }, arg("id"));
  module.def(
      "set_worker_folder", [](const std::string& folder) { sim::set_worker_folder(folder); }, arg("folder"));
}

}  // namespace
}  // namespace tilesim::python

NB_MODULE(_native, module) {
  tilesim::python::define(module);
}  // NOLINT(performance-unnecessary-value-param)
