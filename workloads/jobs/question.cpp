#include "workloads/jobs/question.hpp"

#include <algorithm>

#include "workloads/files/workload_file.hpp"
#include "workloads/jobs/sources.hpp"
#include "workloads/model/model_file.hpp"

namespace tilesim {
namespace {

void add_pins(Job& job, const Question& question) {
  for (const std::string& text : question.map) {
    at_place("--map", [&] {
      const auto [name, value] = parse_setting(text);
      const std::size_t dot = name.rfind('.');
      if (dot == std::string::npos) throw InputError("'{}' is not OP.KEY=VALUE", text);
      const std::string op = name.substr(0, dot);
      fields_of(op == job.op && !job.file ? job.pins : job.conditions.pins[op])
          .set(name.substr(dot + 1), value);
    });
  }
}

Model changed_model(const Question& question, const Sources& sources) {
  Model model = sources.model(question.model);
  change_model(model, model_settings(setup_choice(question).settings));
  return model;
}

// Only --set scales: a job's figures have nothing to be a multiple of.
void set_key(const Fields& fields, const std::string& key, const std::string& text) {
  if (parse_scale(text)) throw InputError("{}: '{}' is not a number", key, text);
  fields.set(key, text);
}

bool given(const Question& question, std::string_view key) {
  return std::ranges::count(question.job, key, &Setting::first) > 0;
}

Job model_job(const Question& question, const Sources& sources, std::vector<std::string>& warnings) {
  if (question.model.empty()) throw InputError("needs --model or --workload; see --help");
  Job job{.op = question.layer ? "layer" : "step", .model = changed_model(question, sources)};
  const Fields fields = fields_of(job);
  for (const auto& [key, text] : question.job) set_key(fields, key, text);
  if (!question.requests.empty()) {
    for (const char* key : {"batch", "seq", "context"}) {
      if (given(question, key)) throw InputError("--requests gives the whole batch, so leave out --{}", key);
    }
    job.step.requests = sources.requests(question.requests, warnings);
  }
  add_pins(job, question);
  return job;
}

Job operator_job(const Question& question) {
  Job job{.op = lower(question.op)};
  if (runs_model(job.op)) throw InputError("'{}' runs a model; use tilesim run", job.op);
  if (job.op == kFileOp) throw InputError("'{}' is no operator; use tilesim run --workload FILE", job.op);
  if (!model_settings(setup_choice(question).settings).empty())
    throw InputError("--set: a kernel has no model to change");
  const Settings& settings = question.job;
  const Fields fields = fields_of(job);
  for (const auto& [key, text] : settings) {
    if (std::ranges::count(settings, key, &Setting::first) > 1) throw InputError("{}: is given twice", key);
    at_place(job.op, [&, &name = key, &value = text] { set_key(fields, name, value); });
  }
  add_pins(job, question);
  return job;
}

Job file_job(const Question& question, const Sources& sources) {
  for (const auto& [key, present] : {std::pair{"model", !question.model.empty()},
                                     {"op", !question.op.empty()},
                                     {"layer", question.layer},
                                     {"requests", !question.requests.empty()}}) {
    if (present) throw InputError("{}: does not go with a workload file, which lists its own operators", key);
  }
  if (!model_settings(setup_choice(question).settings).empty())
    throw InputError("--set: a workload file has no model to change");
  Job job{.op = kFileOp, .file = sources.workload(question.workload)};
  const Fields fields = fields_of(job);
  for (const auto& [key, text] : job.file->conditions) {
    if (!given(question, key)) fields.set(key, text);
  }
  for (const auto& [key, text] : question.job) {
    if (fields.find(key) == nullptr)
      throw InputError("{}: does not go with a workload file, whose operators are fixed; edit the file", key);
    set_key(fields, key, text);
  }
  job.conditions.pins = job.file->pins;
  add_pins(job, question);
  return job;
}

}  // namespace

SetupChoice setup_choice(const Question& question) {
  SetupChoice choice{question.hardware, question.profile,      question.stack, {},
                     question.system,   question.stack_version};
  for (const std::string& text : question.set)
    choice.settings.push_back(at_place("--set", [&] { return parse_setting(text); }));
  return choice;
}

Model model_of(const Question& question) { return changed_model(question, Sources()); }

Job job_of(const Question& question, std::vector<std::string>& warnings) {
  return job_of(question, Sources(), warnings);
}

Job job_of(const Question& question, const Sources& sources, std::vector<std::string>& warnings) {
  if (!question.workload.empty()) return file_job(question, sources);
  return question.op.empty() ? model_job(question, sources, warnings) : operator_job(question);
}

void Question::change(std::string_view key, std::string_view value) {
  std::string name = lower(trim(key));
  const std::string text(trim(value));
  if (name.find('.') == std::string::npos) std::ranges::replace(name, '-', '_');
  for (const auto& [option, member] : {std::pair{"hw", &hardware},
                                       {"profile", &profile},
                                       {"stack", &stack},
                                       {"stack_version", &stack_version},
                                       {"system", &system},
                                       {"model", &model},
                                       {"requests", &requests},
                                       {"workload", &workload},
                                       {"op", &op}}) {
    if (name != option) continue;
    *member = text;
    return;
  }
  if (name == "layer") {
    layer = at_place(name, [&] { return parse_flag(text); });
  } else if (name.starts_with("map.")) {
    map.push_back(fmt::format("{}={}", name.substr(name.find('.') + 1), text));
  } else if (is_job_key(name)) {
    std::erase_if(job, [&](const Setting& setting) { return setting.first == name; });
    job.emplace_back(name, text);
  } else {
    set.push_back(fmt::format("{}={}", name, text));
  }
}

}  // namespace tilesim
