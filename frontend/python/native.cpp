// tilesim._native: strings in, and strings and JSON out. The typed API is in tilesim/*.py.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <oneapi/tbb/global_control.h>

#include <chrono>
#include <future>

#include "frontend/commands/listings.hpp"
#include "frontend/commands/terminal.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/json/serving_json.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/answer_text.hpp"
#include "frontend/trace/trace.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "sim/cancellation.hpp"
#include "sim/network/worker.hpp"
#include "study/results_file.hpp"
#include "study/searches/deployment_search.hpp"
#include "study/searches/optimum.hpp"
#include "study/summary/pareto.hpp"
#include "support/files.hpp"
#include "support/outputs.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/models/hub_cache.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/saving.hpp"

namespace tilesim::python {
namespace {

namespace nb = nanobind;
using Strings = std::vector<std::string>;

Outputs outputs_of(bool overwrite) { return Outputs(overwrite, "{}=True"); }

// Runs `work` on a thread of its own, while this one watches for Ctrl-C. The caller has released the GIL.
template <class Work>
auto interruptibly(const Work& work) {
  // Another Python thread may keep the GIL for milliseconds, so it is not asked for more often.
  constexpr std::chrono::milliseconds kBetweenChecks{50};
  std::stop_source stop;
  auto done = std::async(std::launch::async, [&] {
    const sim::CancellationScope scope(stop.get_token());
    return work();
  });
  while (done.wait_for(kBetweenChecks) != std::future_status::ready) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    throw nb::python_error();
  }
  return done.get();
}

template <class Result, class... Arguments>
auto interruptible(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) { return interruptibly([&] { return function(arguments...); }); };
}

// Question::change takes any unknown key for one of --set; here those begin with "set.".
RunSpec spec_of(const Settings& options) {
  constexpr std::string_view kSet = "set.";
  RunSpec spec;
  for (const auto& [key, value] : options) {
    const std::size_t changes = spec.set.size();
    if (key.starts_with(kSet)) {
      spec.set.push_back(fmt::format("{}={}", key.substr(kSet.size()), value));
      continue;
    }
    spec.change(key, value);
    if (spec.set.size() == changes) continue;
    Run run{.op = spec.op.empty() ? "step" : lower(spec.op)};
    Strings known{"hw", "profile", "stack", "stack_version", "system", "set", "map"};
    if (spec.op.empty()) known.insert(known.end(), {"model", "layer", "requests", "workload"});
    const Fields fields = fields_of(run);
    for (const Field& field : fields.all()) known.push_back(field.key);
    throw unknown_name("option", key, known);
  }
  return spec;
}

bool names_files(const RunSpec& spec) {
  const auto is_file = [](const std::string& name, const Catalog& presets) {
    if (name.empty() || presets.has(name)) return false;
    // A short name such as h100 is in no catalog, and a model's id is a file in the hub's cache.
    std::error_code ignored;
    return name.find('/') != std::string::npos || std::filesystem::exists(name, ignored);
  };
  const auto changes_source = [](const std::string& setting) {
    const std::string key = lower(trim(std::string_view(setting).substr(0, setting.find('='))));
    return key == "profile" || key == "system";
  };
  const auto names_one = [](const Setting& option) {
    return std::ranges::count(names("arrivals", "drafter", "prefill_hw"), option.first) > 0;
  };
  return std::ranges::any_of(spec.options, names_one) || !spec.requests.empty() || !spec.workload.empty() ||
         is_file(spec.hardware, device_catalog()) || is_file(spec.model, model_catalog()) ||
         is_file(spec.profile, profile_catalog()) || is_file(spec.stack, stack_catalog()) ||
         is_file(spec.system, system_catalog()) || std::ranges::any_of(spec.set, changes_source);
}

// JSON and text take longer to write than a simulation to run, so Python asks for them when it needs them.
struct HeldAnswer {
  Answer answer;
  bool read_files;
};

HeldAnswer held_answer(const Settings& options) {
  // A file may change between two calls. Presets cannot, so they are read once.
  static const Sources presets = open_sources();
  const RunSpec spec = spec_of(options);
  if (names_files(spec)) return {interruptibly([&] { return ask(spec, open_sources()); }), true};
  // A thread would cost a good part of the usual run.
  const auto answer = [&] { return ask(spec, presets); };
  const bool is_long = is_served(spec) || std::ranges::count(spec.options, "detail", &Setting::first) > 0;
  return {is_long ? interruptibly(answer) : answer(), false};
}

// None for a null, and for a key that is no headline.
nb::object headline_of(const HeldAnswer& held, const std::string& key) {
  const Json value = headline(held.answer, key).value_or(Json());
  if (value.is_number_float()) return nb::float_(value.get<double>());
  if (value.is_number()) return nb::int_(value.get<Count>());
  if (value.is_boolean()) return nb::bool_(value.get<bool>());
  return value.is_string() ? nb::cast(value.get<std::string>()) : nb::none();
}

Strings simulate(const Settings& options, const std::string& output) {
  const RunSpec spec = spec_of(options);
  if (output == "workload") return {saved_workload(spec, open_sources())};
  if (output == "kernels") return {saved_kernels(spec, open_sources())};
  if (output == "trace") require_traceable(spec);
  const Answer answer = ask(spec, open_sources(), output != "answer");
  if (output == "trace") return {perfetto_trace(answer)};
  if (output == "graph") return {dot_graph(answer)};
  if (output == "requests") return {requests_csv(*answer.outcome.served)};
  const bool explained = output == "explanation";
  if (explained && answer.outcome.served) {
    Json json = answer_json(answer, true);
    json["pictures"] = serving_pictures_json(answer, {});
    return {dump(json), printable(answer_text(answer))};
  }
  return {dump(answer_json(answer, explained)),
          printable(explained ? explanation_text(answer) : answer_text(answer))};
}

Strings compare_runs(const Settings& options, const Strings& devices, const Strings& variants,
                     const Strings& labels, bool explained) {
  Comparison comparison = compare(spec_of(options), devices, variants, explained);
  for (std::size_t run = 0; run < labels.size(); ++run) comparison.runs.at(run).label = labels[run];
  return {dump(comparison_json(comparison, explained)), printable(comparison_text(comparison))};
}

std::string resources_text(const StudySpec& study) {
  const Sensitivity found = sensitivity_of(study);
  return dump({{"rows", sensitivity_rows(found)}, {"warnings", found.warnings}});
}

std::string rank_resources(const Settings& options) { return resources_text({spec_of(options)}); }

Json cells_json(const Row& row) {
  Json cells = Json::array();
  for (const Cell& cell : row) cells.push_back(cell_json(cell));
  return cells;
}

Row row_of(const Json& cells, const Columns& columns) {
  Row row;
  for (const Json& cell : cells) {
    const std::string text = cell.is_string() ? cell.get<std::string>() : cell.is_null() ? "" : dump(cell);
    row.push_back(parse_cell(text, columns.at(row.size()).type));
  }
  return row;
}

std::string ranking_text(const LayoutRanking& ranking) {
  Json json{{"columns", columns_json(ranking.columns)}, {"warnings", ranking.warnings}};
  for (const Row& row : ranking.rows) json["rows"].push_back(cells_json(row));
  return dump(json);
}

std::string search_deployments(const Settings& options, const std::string& devices, Count jobs) {
  const Count count = at_place("devices", [&] { return parse_count(devices); });
  return ranking_text(rank_deployments(spec_of(options), count, jobs, {}));
}

std::string search_layouts(const Settings& options, const std::string& devices, const std::string& max_time,
                           Count jobs) {
  const Count count = at_place("devices", [&] { return parse_count(devices); });
  const Seconds limit = at_place("max_time", [&] { return parse_time_limit(max_time); });
  return ranking_text(rank_layouts(spec_of(options), count, limit, jobs));
}

// A study is a file, or else the keys of one, each with its list of values.
using Entries = std::vector<std::pair<std::string, Strings>>;

StudySpec study_spec_of(const std::string& file, const Entries& entries) {
  constexpr std::string_view kVary = "vary.";
  if (!file.empty()) return read_study(file);
  StudySpec spec;
  for (const auto& [key, values] : entries) {
    if (key.starts_with(kVary)) {
      spec.vary(key.substr(kVary.size()), values);
    } else {
      spec.change(key, join(values, ","));
    }
  }
  return spec;
}

Study study_of(const std::string& file, const Entries& entries) {
  const StudySpec spec = study_spec_of(file, entries);
  return file.empty() ? Study(spec) : at_place(file, [&] { return Study(spec); });
}

std::string study_resources(const std::string& file, const Entries& entries) {
  return resources_text(study_spec_of(file, entries));
}

std::string study_optimum(const std::string& file, const Entries& entries, Count budget) {
  const Study study = study_of(file, entries);
  Json rows = Json::array();
  for (const Row& row : search_optimum(study, budget > 0 ? budget : usual_budget(study)))
    rows.push_back(cells_json(row));
  return dump({{"columns", columns_json(study.columns())}, {"rows", rows}});
}

std::string check_study(const std::string& file, const Entries& entries) {
  const Study study = study_of(file, entries);
  return dump({{"size", study.size()},
               {"columns", columns_json(study.columns())},
               {"fingerprint", study.fingerprint()}},
              -1);
}

// If asked, with a bar on standard error.
void sweep_points(const Study& study, PointRange range, Count jobs, bool shows_progress,
                  const std::function<void(const Row&)>& take) {
  cli::ProgressBar progress(fmt::format("{} points", range.size()));
  Count done = 0;
  run_points(study, range, jobs, [&](const Row& row) {
    take(row);
    if (shows_progress) progress.show(as_double(++done) / as_double(range.size()));
    return true;
  });
}

std::string study_rows(const std::string& file, const Entries& entries, Count first, Count end, Count jobs,
                       bool progress) {
  Strings rows;
  sweep_points(study_of(file, entries), {first, end}, jobs, progress,
               [&](const Row& row) { rows.push_back(dump(cells_json(row))); });
  return '[' + join(rows, ",") + ']';
}

// All the rows, by way of the file of `tilesim sweep --out`, and that file's warnings.
std::string study_file(const std::string& file, const Entries& entries, const std::string& out,
                       const std::string& report, bool resume, bool overwrite, Count jobs, bool progress) {
  const Study study = study_of(file, entries);
  Outputs outputs = outputs_of(overwrite);
  outputs.claim(report, OutputKind::report);
  ResultsFile results(out, study, {0, study.size()}, resume, outputs);
  sweep_points(study, results.missing(), jobs, progress, [&](const Row& row) { results.append(row); });
  Strings rows;
  results.for_each_row([&](const Row& row) { rows.push_back(dump(cells_json(row))); });
  return fmt::format(R"({{"rows":[{}],"warnings":{}}})", join(rows, ","), dump(results.warnings()));
}

std::string study_page(const std::string& file, const Entries& entries, const std::string& rows) {
  const Study study = study_of(file, entries);
  const Json all = Json::parse(rows);
  const RowSource source = [&](const auto& use) {
    // With the digits of a file, from which the command draws the same page.
    for (const Json& cells : all) use(parse_row(row_line(row_of(cells, study.columns())), study.columns()));
  };
  return dump(sweep_page_json(study, source));
}

std::vector<Count> front_of(const Strings& names, const Strings& objectives,
                            const std::vector<std::vector<double>>& rows) {
  Columns columns;
  for (const std::string& name : names) columns.push_back({name});
  ParetoFront front(columns, at_place("objectives", [&] { return objectives_of(columns, objectives); }));
  for (const std::vector<double>& numbers : rows) {
    Row row;
    for (const double number : numbers) row.push_back(std::isnan(number) ? Cell() : Cell(number));
    front.add(row);
  }
  return front.members();
}

// With no text it only checks, so that a slip shows before the work.
void save(const std::string& path, const std::string& kind, bool overwrite,
          const std::optional<std::string>& text) {
  Outputs outputs = outputs_of(overwrite);
  if (kind == "same") {
    outputs.claim_to_continue(path);
  } else {
    outputs.claim(path, parse_name<OutputKind>(kind));
  }
  if (text) outputs.write(path, *text);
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

// The text, and then the warnings.
Strings show(const std::string& kind, const std::string& source, const Strings& set,
             const std::string& format) {
  cli::Arguments arguments;
  (kind == "hw" ? arguments.hardware : arguments.model) = source;
  arguments.set = set;
  arguments.format = format;
  cli::Shown shown = (kind == "hw" ? cli::shown_hardware : cli::shown_model)(arguments);
  shown.warnings.insert(shown.warnings.begin(), printable(shown.text));
  return std::move(shown.warnings);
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

  nb::class_<HeldAnswer>(module, "Answer")
      .def_ro("read_files", &HeldAnswer::read_files)
      .def("warnings", [](const HeldAnswer& held) { return held.answer.warnings; })
      .def("headline", headline_of, arg("key"))
      .def("json", [](const HeldAnswer& held) { return dump(answer_json(held.answer)); })
      .def("text", [](const HeldAnswer& held) { return printable(answer_text(held.answer)); });
  // A result may outlive the interpreter's last collection, which is no leak.
  nb::set_leak_warnings(false);

  module.def("ask", held_answer, arg("options"), unlocked);
  module.def("simulate", interruptible(simulate), arg("options"), arg("output"), unlocked);
  module.def("compare", interruptible(compare_runs), arg("options"), arg("devices"), arg("variants"),
             arg("labels"), arg("explained"), unlocked);
  module.def("sensitivity", interruptible(rank_resources), arg("options"), unlocked);
  module.def("layouts", interruptible(search_layouts), arg("options"), arg("devices"), arg("max_time"),
             arg("jobs"), unlocked);
  module.def("plan", interruptible(search_deployments), arg("options"), arg("devices"), arg("jobs"),
             unlocked);
  module.def("check_study", interruptible(check_study), arg("file"), arg("entries"), unlocked);
  module.def("study_rows", interruptible(study_rows), arg("file"), arg("entries"), arg("first"), arg("end"),
             arg("jobs"), arg("progress"), unlocked);
  module.def("study_file", interruptible(study_file), arg("file"), arg("entries"), arg("out"), arg("report"),
             arg("resume"), arg("overwrite"), arg("jobs"), arg("progress"), unlocked);
  module.def("study_resources", interruptible(study_resources), arg("file"), arg("entries"), unlocked);
  module.def("study_optimum", interruptible(study_optimum), arg("file"), arg("entries"), arg("budget"),
             unlocked);
  module.def("study_page", study_page, arg("file"), arg("entries"), arg("rows"), unlocked);
  module.def("front", front_of, arg("names"), arg("objectives"), arg("rows"), unlocked);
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
      "read_workload", [](const std::string& path) { return Sources().workload(path)->text; }, arg("path"));
  module.def("save", save, arg("path"), arg("kind"), arg("overwrite"), arg("text").none(), unlocked);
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
