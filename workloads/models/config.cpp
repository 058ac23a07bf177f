#include "workloads/models/config.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.hpp"
#include "support/json.hpp"

namespace tilesim {
namespace {

using Json = nlohmann::json;

// Quotes the numbers that JSON lacks, so that they are refused only where they are read.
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
    strict += skipped > 0 ? fmt::format("\"{}\"", text.substr(at, skipped)) : text.substr(at, copied);
    at += skipped > 0 ? skipped : copied;
  }
  return strict;
}

std::string scalar_text(const Json& value) {
  if (value.is_structured()) return "...";
  if (value.is_null()) return "";
  return value.is_string() ? std::string(trim(value.get_ref<const std::string&>())) : value.dump();
}

void flatten(const Json& object, const std::string& prefix, Config& config) {
  for (const auto& member : object.items()) {
    const Json& value = member.value();
    if (prefix.size() + member.key().size() > limits::kKeyLength)
      throw InputError("a key in '{}' is over {} letters long", prefix.substr(0, 40), limits::kKeyLength);
    if (value.is_object()) {
      flatten(value, prefix + member.key() + '.', config);
    } else if (value.is_array()) {
      std::vector<std::string> elements;
      for (const Json& element : value) elements.push_back(scalar_text(element));
      config.set(prefix + member.key(), join(elements, ","));
    } else {
      config.set(prefix + member.key(), scalar_text(value));
    }
    if (config.size() > limits::kConfigKeys) throw InputError("has over {} keys", limits::kConfigKeys);
  }
}

}  // namespace

Config Config::parse(std::string_view json) {
  // A classifier's config names each of its labels.
  const auto root = parse_json<Json>(strict_json(json), limits::kConfigKeys);
  if (!root.is_object()) throw InputError("not a model config: expected a JSON object");
  Config config;
  flatten(root, "", config);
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
  for (auto at = values_.lower_bound(prefix); at != values_.end() && at->first.starts_with(prefix); ++at)
    inner.set(at->first.substr(prefix.size()), at->second);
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
