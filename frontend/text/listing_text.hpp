// Models and devices, for people.
#pragma once

#include "hw_models/devices/hardware.hpp"
#include "support/fields.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

// Whether it is worth listing for --set: a name or a source is not.
inline bool is_figure(const Field& field) { return field.key != "name" && !field.key.ends_with("source"); }

std::string list_text(const std::vector<Model>& models);
std::string list_text(const std::vector<Hardware>& devices);

// A table of keys, values and meanings.
std::string fields_text(const Fields& fields);

std::string model_text(Model model);
std::string hardware_text(Hardware hardware);

}  // namespace tilesim
