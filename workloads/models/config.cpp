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

template <class Map>
Map under(const Map& all, const std::string& prefix) {
  Map inner;
  for (auto at = all.lower_bound(prefix); at != all.end() && at->first.starts_with(prefix); ++at)
    inner.emplace_hint(inner.end(), at->first.substr(prefix.size()), at->second);
  return inner;
}

void flatten(const Json& object, const std::string& prefix, Config& config) {
  std::vector<std::string> names;
  for (const auto& member : object.items()) {
    names.push_back(member.key());
    const Json& value = member.value();
    if (prefix.size() + member.key().size() > limits::kKeyLength)
      throw InputError("a key in '{}' is over {} letters long", prefix.substr(0, 40), limits::kKeyLength);
    if (value.is_object()) {
      flatten(value, prefix + member.key() + '.', config);
    } else if (value.is_array()) {
      std::vector<std::string> elements;
      for (const Json& element : value) {
        if (!element.is_array()) {
          elements.push_back(scalar_text(element));
          continue;
        }
        for (const Json& inner : element) elements.push_back(scalar_text(inner));
      }
      config.set(prefix + member.key(), std::move(elements));
    } else {
      config.set(prefix + member.key(), scalar_text(value));
    }
    if (config.size() > limits::kConfigKeys) throw InputError("has over {} keys", limits::kConfigKeys);
  }
  config.set_members(prefix, std::move(names));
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
  inner.values_ = under(values_, prefix);
  inner.lists_ = under(lists_, prefix);
  inner.members_ = under(members_, prefix);
  return inner;
}

std::vector<std::string> Config::members() const {
  const auto found = members_.find("");
  return found == members_.end() ? std::vector<std::string>{} : found->second;
}

std::vector<std::string> Config::list(std::string_view key) const {
  const auto found = lists_.find(key);
  return found == lists_.end() ? split(text(key), ',') : found->second;
}

bool Config::is_set(std::string_view key) const {
  const std::string value = text(key);
  return (!value.empty() && value != "false" && value != "0") || !table(key).empty();
}

void Config::set(const std::string& key, std::vector<std::string> elements) {
  values_[key] = join(elements, ",");
  lists_[key] = std::move(elements);
}

}  // namespace tilesim
