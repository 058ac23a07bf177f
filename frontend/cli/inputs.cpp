#include "frontend/cli/inputs.hpp"

#include <algorithm>

#include "frontend/cli/terminal.hpp"
#include "support/csv.hpp"
#include "workloads/model/model_file.hpp"

namespace tilesim::cli {
namespace {

void add_pins(Job& job, const Arguments& arguments) {
  for (const std::string& text : arguments.map) {
    at_place("--map", [&] {
      const auto [name, value] = parse_setting(text);
      const std::size_t dot = name.rfind('.');
      if (dot == std::string::npos) throw InputError("'{}' is not OP.KEY=VALUE", text);
      const std::string op = name.substr(0, dot);
      fields_of(op == job.op ? job.pins : job.conditions.pins[op]).set(name.substr(dot + 1), value);
    });
  }
}

std::vector<Sequences> read_requests(const std::string& path) {
  const CsvTable table = read_csv(path, "seq");
  std::vector<Sequences> requests;
  for (const std::string& column : table.columns) {
    if (column != "seq" && column != "context")
      warn(fmt::format("{}: column '{}' is not used", path, column));
  }
  for (const CsvRow& row : table.rows) {
    at_place(table.place(row), [&] {
      const Count seq = at_place("seq", [&] { return parse_count(table.cell(row, "seq")); });
      const std::string_view cached = table.cell(row, "context");
      const Count context = cached.empty() ? 0 : at_place("context", [&] { return parse_count(cached); });
      if (seq < 1 || context < 0) throw InputError("seq must be at least 1, and context at least 0");
      requests.push_back({1, seq, seq + context});
    });
  }
  if (requests.empty()) throw InputError("{}: has no requests", path);
  return requests;
}

// Only --set scales: a job's figures have nothing to be a multiple of.
void set_key(const Fields& fields, const std::string& key, const std::string& text) {
  if (parse_scale(text)) throw InputError("{}: '{}' is not a number", key, text);
  fields.set(key, text);
}

bool given(const Arguments& arguments, std::string_view key) {
  return std::ranges::count(arguments.job, key, &Setting::first) > 0;
}

}  // namespace

Format format_of(const Arguments& arguments) { return parse_name<Format>(arguments.format, "--format"); }

SetupChoice setup_choice(const Arguments& arguments) {
  SetupChoice choice{arguments.hardware, arguments.profile, arguments.stack, {}, arguments.system};
  for (const std::string& text : arguments.set)
    choice.settings.push_back(at_place("--set", [&] { return parse_setting(text); }));
  return choice;
}

Model model_of(const Arguments& arguments) {
  Model model = load_model(arguments.model);
  change_model(model, model_settings(setup_choice(arguments).settings));
  return model;
}

Job model_job(const Arguments& arguments) {
  Job job{.op = arguments.layer ? "layer" : "step", .model = model_of(arguments)};
  const Fields fields = fields_of(job);
  for (const auto& [key, text] : arguments.job) set_key(fields, key, text);
  if (given(arguments, "out_len") && job.step.phase != Phase::generate)
    warn("--out-len counts only with --phase generate");
  if (!arguments.requests.empty()) {
    for (const char* key : {"batch", "seq", "context"}) {
      if (given(arguments, key)) throw InputError("--requests gives the whole batch, so leave out --{}", key);
    }
    job.step.requests = read_requests(arguments.requests);
  }
  add_pins(job, arguments);
  return job;
}

Job operator_job(const Arguments& arguments) {
  Job job{.op = lower(arguments.op)};
  if (runs_model(job.op)) throw InputError("'{}' runs a model; use tilesim run", job.op);
  if (!model_settings(setup_choice(arguments).settings).empty())
    throw InputError("--set: a kernel has no model to change");
  Settings settings = arguments.job;
  for (const std::string& text : arguments.keys) settings.push_back(parse_setting(text));
  const Fields fields = fields_of(job);
  for (const auto& [key, text] : settings) {
    if (std::ranges::count(settings, key, &Setting::first) > 1) throw InputError("{}: is given twice", key);
    at_place(job.op, [&, &name = key, &value = text] { set_key(fields, name, value); });
  }
  add_pins(job, arguments);
  return job;
}

}  // namespace tilesim::cli
