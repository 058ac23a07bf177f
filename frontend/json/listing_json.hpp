// Models and devices, for programs.
#pragma once

#include "frontend/json/json.hpp"
#include "hw_models/devices/hardware.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

// A row of a list.
Json summary_json(const Model& model);
Json summary_json(const Hardware& hardware);

Json model_json(Model model);
Json hardware_json(Hardware hardware);

}  // namespace tilesim
