// tilesim._native: strings and JSON in and out, and no state. The typed API is in tilesim/*.py.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdio>

#include "frontend/cli/commands.hpp"
#include "frontend/cli/printing.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/trace/trace.hpp"
#include "hw_models/hardware_file.hpp"
#include "sim/network/worker.hpp"
#include "support/files.hpp"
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
    if (question.op.empty()) known.insert(known.end(), {"model", "layer", "requests"});
    const Fields fields = fields_of(job);
    for (const Field& field : fields.all()) known.push_back(field.key);
    throw unknown_name("option", key, known);
  }
  return question;
}

Strings simulate(const Settings& options, const std::string& output) {
  const Question question = question_of(options);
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

std::string report_of(const std::string& text) {
  const Json json = Json::parse(text);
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
  module.def("report", report_of, arg("json"), unlocked);
  module.def("show", show, arg("kind"), arg("source"), arg("set"), arg("format"));
  module.def("presets", presets, arg("kind"));
  module.def("read_document", read_document, arg("path"));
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
