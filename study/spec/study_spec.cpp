#include "study/spec/study_spec.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include <set>
#include "study/spec/values.hpp"
#include "support/files.hpp"

namespace tilesim {
namespace {

void change_workload(std::vector<StudySpec::Weighted>& workloads, std::string_view path,
                     std::string_view value) {
  constexpr double kMostWeight = 1e12;
  const std::size_t dot = path.find('.');
  if (dot == std::string_view::npos) throw InputError("must be a table, such as [workloads.decode]");
  const std::string name(path.substr(0, dot));
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos || name.empty() ||
      name.front() == '-' || name == "model" || name == "map" || name == "set")
    throw InputError("a workload's name is of letters, digits, _ and -, and is not model, map or set");
  auto workload = std::ranges::find(workloads, name, &StudySpec::Weighted::name);
  if (workload == workloads.end() && workloads.size() == limits::kStudyWorkloads)
    throw InputError("a study has at most {} workloads", limits::kStudyWorkloads);
  if (workload == workloads.end()) workload = workloads.insert(workload, {name});
  const std::string key = plain_key(path.substr(dot + 1));
  if (key != "weight") {
    workload->changes.emplace_back(key, value);
    return;
  }
  workload->weight = parse_number(value);
  if (workload->weight < 1 / kMostWeight || workload->weight > kMostWeight)
    throw InputError("must be above 0: from {:g} to {:g}", 1 / kMostWeight, kMostWeight);
}

}  // namespace

std::string plain_key(std::string_view key) {
  std::string name = lower(trim(key));
  if (name.starts_with("set.")) name.erase(0, name.find('.') + 1);
  if (name.find('.') == std::string::npos) std::ranges::replace(name, '-', '_');
  return name;
}

KeyKind kind_of_key(std::string_view key) {
  if (std::ranges::count(
          names("hw", "profile", "stack", "stack_version", "system", "model", "requests", "op", "workload"),
          key) > 0)
    return KeyKind::source;
  if (key == "layer" || key.starts_with("map.") || is_run_key(key)) return KeyKind::option;
  return key.starts_with("model.") ? KeyKind::model_figure : KeyKind::hardware_figure;
}

void StudySpec::vary(std::string_view key, std::vector<std::string> values) {
  const std::string name = plain_key(key);
  if (std::ranges::count(varied, name, &Varied::key) > 0)
    throw InputError("{}: is varied twice; put its values in one list", name);
  varied.push_back({name, std::move(values)});
}

void StudySpec::change(std::string_view key, std::string_view value) {
  const std::string name = plain_key(key);
  const std::string_view rest = std::string_view(name).substr(name.find('.') + 1);
  if (name.starts_with("vary.")) return vary(rest, split(value, ','));
  if (name == "layer") return base.change(name, value);
  at_place(name, [&] {
    if (name.starts_with("workloads.")) {
      change_workload(workloads, rest, value);
    } else if (name == "vary" || name == "workloads") {
      throw InputError("must be a table");
    } else if (name == "set" || name == "map") {
      for (const std::string& item : split(value, ',')) (name == "set" ? base.set : base.map).push_back(item);
    } else if (name == "require") {
      for (const std::string& item : split(value, ',')) require.push_back(item);
    } else if (name == "objectives") {
      objectives = split(value, ',');
    } else if (name == "samples") {
      samples = parse_count(value);
      if (samples < 1 || samples > kMostPoints) throw InputError("must be from 1 to {}", kMostPoints);
    } else if (name == "seed") {
      seed = parse_count(value);
    } else if (name == "hold_area") {
      hold_area = plain_key(value);
    } else if (name == "area_mm2") {
      area_mm2 = parse_number(value);
      if (area_mm2 <= 0) throw InputError("must be above 0");
    } else if (name == "keep_mappings") {
      keep_mappings = parse_flag(value);
    } else if (name == "out") {
      out = value;
    } else {
      base.change(name, value);
    }
  });
}

StudySpec parse_study(std::string_view text, const std::string& origin) {
  Document document = parse_document(text, origin);
  for (std::set<std::string> seen; const Entry& entry : document.entries) {
    if (!seen.insert(plain_key(entry.key)).second)
      throw InputError("{}: '{}' is given twice; keep one", document.place(entry), plain_key(entry.key));
  }
  // A workload that changes nothing has no entries, and still counts.
  const toml::table root = toml::parse(text);
  if (const toml::table* workloads = root["workloads"].as_table()) {
    if (workloads->size() > limits::kStudyWorkloads)
      throw InputError("{}: a study has at most {} workloads", origin, limits::kStudyWorkloads);
    for (const auto& [name, node] : *workloads) {
      if (!node.is_table()) continue;
      document.entries.insert(document.entries.begin(), {fmt::format("workloads.{}.weight", name.str()), "1",
                                                         node.source().begin.line});
    }
    std::ranges::stable_sort(document.entries, {}, &Entry::line);
  }
  StudySpec spec;
  for (const Entry& entry : document.entries)
    at_place(document.place(entry), [&] { spec.change(entry.key, entry.text); });
  return spec;
}

StudySpec read_study(const std::filesystem::path& path) {
  StudySpec spec = parse_study(read_text(path, limits::kTomlBytes), path.string());
  spec.folder = path.parent_path();
  return spec;
}

}  // namespace tilesim
