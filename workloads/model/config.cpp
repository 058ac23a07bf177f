#include "workloads/model/config.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.hpp"

namespace tilesim {
namespace {

using Json = nlohmann::json;

// Puts null in place of the numbers that JSON lacks.
std::string strict_json(std::string_view text) {
  std::string strict;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t skipped = 0;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (!quoted && text.substr(at).starts_with(word)) skipped = word.size();
    }
    if (text[at] == '"') quoted = !quoted;
    const std::size_t copied = text[at] == '\\' ? 2 : 1;
    strict += skipped > 0 ? "null" : text.substr(at, copied);
    at += skipped > 0 ? skipped : copied;
  }
  return strict;
}

std::string scalar_text(const Json& value) {
  if (value.is_structured()) return "...";
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void flatten(const Json& object, const std::string& prefix, int depth, Config& config) {
  constexpr int kDeepest = 8;
  for (const auto& member : object.items()) {
    const Json& value = member.value();
    if (value.is_object() && depth < kDeepest) {
      flatten(value, prefix + member.key() + '.', depth + 1, config);
    } else if (value.is_array()) {
      std::vector<std::string> elements;
      for (const Json& element : value) elements.push_back(scalar_text(element));
      config.set(prefix + member.key(), join(elements, ","));
    } else {
      config.set(prefix + member.key(), scalar_text(value));
    }
  }
}

}  // namespace

Config Config::parse(std::string_view json) {
  Json root;
  try {
    root = Json::parse(strict_json(json));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw InputError("not valid JSON: {}", trim(cause.substr(cause.find(']') + 1, 200)));
  }
  if (!root.is_object()) throw InputError("not a model config: expected a JSON object");
  Config config;
  flatten(root, "", 0, config);
  return config;
}

std::string Config::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

Count Config::count(std::string_view key, Count otherwise) const {
  return has(key) ? at_place(key, [&] { return parse_count(text(key)); }) : otherwise;
}

bool Config::flag(std::string_view key, bool otherwise) const {
  return has(key) ? at_place(key, [&] { return parse_flag(text(key)); }) : otherwise;
}

Config Config::table(std::string_view key) const {
  const std::string prefix = std::string(key) + '.';
  Config inner;
  for (const auto& [name, value] : values_) {
    if (name.starts_with(prefix)) inner.set(name.substr(prefix.size()), value);
  }
  return inner;
}

std::vector<std::string> Config::members() const {
  std::vector<std::string> names;
  for (const auto& entry : values_) {
    std::string name = entry.first.substr(0, entry.first.find('.'));
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace tilesim
