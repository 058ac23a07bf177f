// The part of a config that describes the language model, with its family's defaults filled in.
#pragma once

#include "workloads/models/config.hpp"
#include "workloads/models/family.hpp"

namespace tilesim {

struct TextConfig {
  Config config;  // under the usual keys
  ModelFamily family;
  std::string table;              // of the file that it is nested in, or empty
  Settings spellings;             // usual keys that the file names otherwise
  std::vector<std::string> keys;  // that the file itself has

  std::string spelling(std::string_view key) const;
};

// Throws InputError, naming the feature, if the config describes something that is not modelled.
TextConfig text_config_of(const Config& file);

}  // namespace tilesim
