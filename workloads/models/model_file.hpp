// Models from presets, Hugging Face configs and TOML files.
#pragma once

#include "support/fields.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

Catalog model_catalog();
Catalog family_catalog();

// From a preset, a config.json, a folder that holds one, an id in the local Hugging Face cache, or a TOML
// file.
Model load_model(std::string_view source);

// Applies --set, whose keys come without "model.".
void change_model(Model& model, const Settings& settings);

Fields fields_of(Model& model);

// A whole file, which `load_model` reads back to the same model.
std::string model_toml(Model model);

}  // namespace tilesim
