#include "study/spec/workload_check.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"
#include "study/spec/fixed_area.hpp"
#include "support/files.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

std::vector<std::string> names_for(std::string_view key, const std::string& fixed,
                                   const std::vector<StudySpec::Varied>& varied) {
  const auto found = std::ranges::find(varied, key, &StudySpec::Varied::key);
  if (found == varied.end()) return {fixed};
  return at_place(key, [&] { return Values(found->values, Domain::names, false).landmarks(); });
}

std::vector<RunSpec> setups_of(const RunSpec& spec, const std::vector<StudySpec::Varied>& varied) {
  constexpr std::size_t kMostSetups = 4000;
  std::vector<RunSpec> all{spec};
  // Other settings may suit only some of the devices.
  std::erase_if(all.front().set, [](const std::string& text) {
    const std::string key = parse_setting(text).first;
    return key != "profile" && key != "system";
  });
  for (const auto& [key, member] : {std::pair{"hw", &RunSpec::hardware},
                                    {"profile", &RunSpec::profile},
                                    {"stack", &RunSpec::stack},
                                    {"stack_version", &RunSpec::stack_version},
                                    {"system", &RunSpec::system}}) {
    const std::vector<std::string> names = names_for(key, all.front().*member, varied);
    if (all.size() * names.size() > kMostSetups)
      throw InputError("hw, profile, stack and system make over {} combinations", kMostSetups);
    for (const RunSpec& choice : std::exchange(all, {})) {
      for (const std::string& name : names) {
        all.emplace_back(choice).*member = name;
      }
    }
  }
  return all;
}

// Without the meanings that a TOML file would have, since rewording those changes no result.
std::string figures_text(const Fields& fields) {
  std::string text;
  for (const Field& field : fields.all()) text += field.key + '=' + field.print() + '\n';
  return text;
}

std::string setup_text(Setup setup) {
  auto& [hardware, profile, system] = setup.device;
  return figures_text(fields_of(hardware)) + figures_text(fields_of(profile)) +
         figures_text(fields_of(system)) + (system.platform ? system.platform->text : "") +
         figures_text(fields_of(setup.stack));
}

// Returns whether any took it. If all that were asked threw, so does this, with the first complaint.
template <class Item, class Try>
bool any_takes(const std::vector<Item>& items, const Try& attempt) {
  std::optional<InputError> first;
  for (const Item& item : items) {
    try {
      if (attempt(item)) return true;
    } catch (const InputError& error) {
      if (!first) first = error;
    }
  }
  if (first) throw InputError(*first);
  return false;
}

}  // namespace

WorkloadCheck::WorkloadCheck(const RunSpec& spec, const std::vector<StudySpec::Varied>& varied,
                             const Sources& sources) {
  std::string previous;
  for (const RunSpec& choice : setups_of(spec, varied)) {
    if (choice.hardware.empty()) throw InputError("needs hw, either given or varied");
    const Setup setup = sources.setup(choice);
    digest_ = hash_text(setup_text(setup), digest_);
    if (std::exchange(previous, choice.hardware) != choice.hardware) setups_.push_back(setup);
  }
  const char* usual_op =
      is_served(spec) || std::ranges::any_of(varied, implies_serving, &StudySpec::Varied::key) ? kServeOp
                                                                                               : "step";
  for (const std::string& name : names_for("workload", spec.workload, varied)) {
    if (name.empty()) continue;
    usual_op = kFileOp;
    const std::shared_ptr<const WorkloadFile> file = sources.workload(name);
    digest_ = hash_text(file->text, digest_);
    for (RunSpec choice : setups_of(spec, varied)) {
      if (choice.stack.empty()) choice.stack = file->stack;
      if (choice.system.empty()) choice.system = file->system;
      digest_ = hash_text(setup_text(sources.setup(choice)), digest_);
    }
  }
  for (const std::string& op : names_for("op", spec.op, varied))
    fields_of(jobs_.emplace_back(Run{.op = op.empty() ? usual_op : lower(op)}));
  const bool single_operator = !runs_model(jobs_.front().op);
  for (const std::string& name : names_for("model", spec.model, varied)) {
    if (!name.empty() && jobs_.front().op == kFileOp)
      throw InputError("model: does not go with a workload file");
    if (name.empty() != single_operator)
      throw InputError("needs either a model or a single operator{}", name.empty() ? "" : ", and has both");
    if (single_operator) continue;
    digest_ = hash_text(figures_text(fields_of(models_.emplace_back(sources.model(name)))), digest_);
  }
  for (const std::string& name : names_for("requests", spec.requests, varied)) {
    if (name.empty()) continue;
    if (single_operator) throw InputError("requests: a single operator has none");
    std::vector<std::string> warnings;
    for (const Sequences& request : sources.requests(name, warnings))
      digest_ = hash_text(fmt::format("{} {},", request.q_len, request.kv_len), digest_);
  }

  const auto trace = std::ranges::find(spec.options, "arrivals", &Setting::first);
  for (const std::string& name :
       names_for("arrivals", trace == spec.options.end() ? "" : trace->second, varied)) {
    if (!name.empty()) digest_ = hash_text(read_bytes(sources.locate(name), limits::kTraceBytes), digest_);
  }

  Settings own = spec.options;
  for (const std::string& text : spec.set) own.push_back(parse_setting(text));
  for (const std::string& text : spec.map) own.push_back(parse_setting("map." + text));
  for (const auto& [key, value] : own) {
    check(key, value);
    digest_ = hash_text(fmt::format("{}={}\n", key, value), digest_);
  }
  digest_ = hash_text(fmt::format("{} {}", spec.layer, jobs_.front().op), digest_);
}

InputError WorkloadCheck::unknown_key(const std::string& key) {
  std::vector<std::string> known;
  const auto add = [&](const Fields& fields, const std::string& prefix) {
    for (const Field& field : fields.all()) known.push_back(prefix + field.key);
  };
  add(fields_of(jobs_.front()), "");
  add(fields_of(setups_.front()), "");
  if (!models_.empty()) add(fields_of(models_.front()), "model.");
  for (const std::string& other :
       split("hw profile stack stack_version system model requests op workload layer vary "
             "workloads samples seed require objectives hold_area "
             "area_mm2 keep_mappings out",
             ' '))
    known.push_back(other);
  if (std::ranges::count(known, key) > 0) return InputError("{}: cannot be varied or set here", key);
  if (is_run_key(key))
    return InputError("{}: {} has no such key", key, models_.empty() ? jobs_.front().op : "a model's run");
  return unknown_name("key", key, known);
}

void WorkloadCheck::with_field(const std::string& key, const std::function<void(const Field&)>& use) {
  const auto in = [&](std::string_view name) {
    return [&, name](auto owner) {
      const Fields fields = fields_of(owner);
      const Field* field = fields.find(name);
      if (field != nullptr) at_place(key, [&] { use(*field); });
      return field != nullptr;
    };
  };
  const std::string_view whole = key;
  const KeyKind kind = kind_of_key(key);
  const bool found = key.starts_with("map.")
                         ? any_takes(std::vector<Mapping>(1), in(whole.substr(key.rfind('.') + 1)))
                     : kind == KeyKind::option       ? any_takes(jobs_, in(whole))
                     : kind == KeyKind::model_figure ? any_takes(models_, in(whole.substr(key.find('.') + 1)))
                                                     : any_takes(setups_, in(whole));
  if (!found) throw unknown_key(key);
}

Domain WorkloadCheck::domain_of(const std::string& key) {
  if (kind_of_key(key) == KeyKind::source || key == "layer") return Domain::names;
  Domain domain = Domain::names;
  with_field(key, [&](const Field& field) {
    const std::string present = field.print();
    const bool amount = !present.empty() && std::isdigit(static_cast<unsigned char>(present.front())) != 0;
    if (field.number != nullptr || key == "clock_mhz" || key == "sustained_s" || key == "memory_reserve" ||
        key == "max_ttft" || key == "max_tpot" || (field.quoted && amount)) {
      domain = Domain::continuous;
    } else if (!field.quoted && (amount || present.empty())) {
      domain = Domain::whole;
    }
  });
  return domain;
}

void WorkloadCheck::check(const std::string& key, const std::string& value) {
  if (kind_of_key(key) == KeyKind::source) return;
  if (key == "layer") return at_place(key, [&] { parse_flag(value); });
  if (key == "architecture") throw InputError("{}: can only be chosen in a hardware file", key);
  with_field(key, [&](const Field& field) {
    if (is_run_key(key) && parse_scale(value)) throw InputError("'{}' is not a number", value);
    field.parse(value);
  });
}

void WorkloadCheck::check_area_cost(const std::string& key) const {
  any_takes(setups_, [&](const Setup& setup) {
    require_area_cost(setup.device.hardware, key);
    return true;
  });
}

}  // namespace tilesim
