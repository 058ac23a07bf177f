// tilesim._native: strings in, and strings and JSON out. The typed API is in tilesim/*.py.
#include <oneapi/tbb/global_control.h>

#include "frontend/commands/listings.hpp"
#include "frontend/json/answer_json.hpp"
#include "frontend/json/serving_json.hpp"
#include "frontend/python/binding.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/answer_text.hpp"
#include "frontend/trace/trace.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "sim/network/worker.hpp"
#include "support/files.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/models/hub_cache.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/saving.hpp"

namespace tilesim::python {
namespace {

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
  define_studies(module);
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

// RunSpec::change takes any unknown key for one of --set; here those begin with "set.".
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

}  // namespace tilesim::python

NB_MODULE(_native, module) {
  tilesim::python::define(module);
}  // NOLINT(performance-unnecessary-value-param)
