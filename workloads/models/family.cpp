#include "workloads/models/family.hpp"

#include <algorithm>

#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

void overlay(Settings& settings, const Document& table) {
  for (const Entry& entry : table.entries) {
    std::erase_if(settings, [&](const Setting& setting) { return setting.first == entry.key; });
    settings.emplace_back(entry.key, entry.text);
  }
}

}  // namespace

std::string ModelFamily::rule(std::string_view key) const {
  const auto found = std::ranges::find(rules, key, &Setting::first);
  return found == rules.end() ? "" : found->second;
}

bool has_family(std::string_view name) { return family_catalog().has(name); }

ModelFamily load_family(std::string_view name) {
  if (!has_family(name)) throw unknown_name("family", name, family_catalog().names());
  ModelFamily family{lower(name)};
  for (Document& document : family_catalog().open_with_bases(name)) {
    overlay(family.model, document.take_table("model"));
    overlay(family.aliases, document.take_table("aliases"));
    overlay(family.switches, document.take_table("switches"));
    overlay(family.defaults, document.take_table("defaults"));
    overlay(family.sizes, document.take_table("sizes"));
    overlay(family.rules, document.take_table("rules"));
    overlay(family.names, document.take_table("names"));
    if (!document.entries.empty()) {
      throw InputError("family {}: unknown key '{}'", document.origin, document.entries.front().key);
    }
  }
  return family;
}

}  // namespace tilesim
