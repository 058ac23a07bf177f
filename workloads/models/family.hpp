// What a `model_type` implies and its configs leave unsaid.
#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"

namespace tilesim {

// The tables of a file in families/, over those of its `base`.
struct ModelFamily {
  std::string name;
  Settings model;     // features that the family's code fixes, by the model's keys
  Settings aliases;   // a usual config key, and this family's other names for it
  Settings switches;  // a config flag, and the model's keys that follow it
  Settings defaults;  // config values that apply where the file has none
  Settings sizes;     // the same, but only in a nested config, which is saved without its default sizes
  Settings rules;     // how some config keys are read: see docs/reference/models.md
  Settings names;     // of its modules in a checkpoint, where they are not Llama's

  std::string rule(std::string_view key) const;
};

bool has_family(std::string_view name);
ModelFamily load_family(std::string_view name);

}  // namespace tilesim
