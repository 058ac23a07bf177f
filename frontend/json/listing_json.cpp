#include "frontend/json/listing_json.hpp"

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/package.hpp"
#include "hw_models/devices/power.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/models/model_size.hpp"

namespace tilesim {

Json summary_json(const Model& model) {
  const ModelSize size = model_size(model);
  return {{"name", model.name},
          {"parameters", exact_number(size.parameters)},
          {"active_parameters", exact_number(size.active_parameters)},
          {"kv_bytes_per_token", exact_number(size.kv_bytes_per_token.value)},
          {"state_bytes_per_sequence", exact_number(size.state_bytes_per_sequence.value)},
          {"vision_parameters", exact_number(size.vision_parameters)}};
}

Json summary_json(const Hardware& hardware) {
  Json json{{"name", hardware.name}, {"architecture", hardware.architecture}, {"cores", hardware.cores}};
  for (const DType type : kArithmeticTypes) {
    if (!hardware.product_rate(type)) continue;
    json["peak_flops"][std::string(name_of(type))] = hardware.peak(type).value;
    json["ridge"][std::string(name_of(type))] = hardware.ridge(type);
  }
  json["hbm_bytes_per_s"] = hardware.main_memory().bandwidth(hardware.clock).value;
  for (const MemoryLevel& level : hardware.levels)
    json["capacity_bytes"][level.name] = exact_number(level.capacity.value);
  json["area_mm2"] = area_of(hardware).value;
  return json;
}

Json model_json(Model model) {
  Json json = versioned();
  json.update(summary_json(model));
  for (const auto& [name, parameters] : model_size(model).parts) {
    std::string key = lower(name);
    std::ranges::replace(key, ' ', '_');
    json["parameters_by_part"][key] = exact_number(parameters);
  }
  json["shape"] = json_of(fields_of(model));
  return json;
}

Json hardware_json(Hardware hardware) {
  Json json = versioned();
  json.update(summary_json(hardware));
  for (const auto& [name, area] : area_parts(hardware)) json["area_parts_mm2"][name] = area.value;
  for (const auto& [name, power] : idle_parts(hardware))
    json["idle_parts_w"][std::string(name)] = power.value;
  json["in_flight_bytes"] = hardware.in_flight().value;
  json["cost_usd"] = cost_of(hardware);
  for (const auto& [name, dollars] : cost_parts(hardware))
    json["cost_parts_usd"][std::string(name)] = dollars;
  json["warnings"] = broken_limits({hardware, load_profile(hardware.profile, hardware)});
  json["figures"] = json_of(fields_of(hardware));
  return json;
}

}  // namespace tilesim
