// `model`, `hw` and `stack`.
#include "frontend/cli/inputs.hpp"
#include "frontend/cli/terminal.hpp"
#include "frontend/json/json.hpp"
#include "hw_models/area.hpp"
#include "hw_models/hardware_file.hpp"
#include "workloads/graph/model_size.hpp"
#include "workloads/model/model_file.hpp"

namespace tilesim::cli {
namespace {

// Prints `json` if a program asked, and says whether it did.
bool print_for_programs(const Arguments& arguments, const Json& json, const Json& rows) {
  const Format format = format_of(arguments);
  if (format == Format::json) print_json(json);
  if (format == Format::csv) print_csv(rows);
  return format != Format::table;
}

int print_list(const Arguments& arguments, const char* key, const Json& rows, const Table& table) {
  Json json = versioned();
  json[key] = rows;
  if (!print_for_programs(arguments, json, rows)) table.print();
  return kSuccess;
}

std::string count_text(double count) {
  return count >= 1e9 ? rounded_text(count / 1e9) + "B" : rounded_text(count / 1e6) + "M";
}

Json model_json(const Model& model, const ModelSize& size) {
  return {{"name", model.name},
          {"parameters", exact_number(size.parameters)},
          {"active_parameters", exact_number(size.active_parameters)},
          {"kv_bytes_per_token", exact_number(size.kv_bytes_per_token.value)}};
}

Json hardware_json(const Hardware& hardware) {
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

void print_fields(const Fields& fields) {
  Table table({"key", "value", "meaning"});
  for (const Field& field : fields.all()) {
    const std::string text = field.print();
    if (!field.meaning.empty() && !text.empty() && text.size() < 40)
      table.add({field.key, text, std::string(field.meaning)});
  }
  table.print();
}

}  // namespace

int model_list(const Arguments& arguments) {
  Json rows = Json::array();
  Table table({"model", ">parameters", ">active", ">layers", ">hidden", ">KV a token"});
  for (const std::string& name : model_catalog().names()) {
    const Model model = load_model(name);
    const ModelSize size = model_size(model);
    rows.push_back(model_json(model, size));
    table.add({name, count_text(size.parameters), count_text(size.active_parameters),
               std::to_string(model.layers), std::to_string(model.hidden),
               rounded_text(size.kv_bytes_per_token)});
  }
  return print_list(arguments, "models", rows, table);
}

int model_show(const Arguments& arguments) {
  if (model_settings(setup_choice(arguments).settings).size() < arguments.set.size()) {
    throw InputError("--set: a model's keys begin with 'model.'");
  }
  Model model = model_of(arguments);
  for (const std::string& note : model.notes) warn(note);
  if (lower(arguments.format) == "toml") {
    fmt::print("{}", model_toml(model));
    return kSuccess;
  }
  const ModelSize size = model_size(model);
  Json json = versioned();
  json.update(model_json(model, size));
  Table parts({"part", ">parameters", ">at 16 bits", ">share"});
  const auto add_part = [&](const std::string& name, double parameters) {
    parts.add({name, fmt::format("{:.0f}", parameters), rounded_text(element_size(DType::bf16) * parameters),
               fmt::format("{:.1f}%", 100 * parameters / size.parameters)});
  };
  for (const auto& [name, parameters] : size.parts) {
    json["parameters_by_part"][name] = exact_number(parameters);
    add_part(name, parameters);
  }
  json["shape"] = json_of(fields_of(model));
  if (print_for_programs(arguments, json, Json::array({json}))) return kSuccess;

  fmt::print("{}: {} parameters, {} active for a token; {} of 16-bit KV cache a token\n\n", model.name,
             count_text(size.parameters), count_text(size.active_parameters),
             exact_text(size.kv_bytes_per_token));
  parts.add_rule();
  add_part("total", size.parameters);
  parts.print();
  fmt::print("\nChange any of these with --set model.KEY=VALUE:\n\n");
  print_fields(fields_of(model));
  return kSuccess;
}

int hw_list(const Arguments& arguments) {
  Json rows = Json::array();
  Table table({"device", "architecture", ">cores", ">16-bit peak", ">memory", ">bandwidth", ">L2", ">power",
               "parameters from"});
  for (const std::string& name : device_catalog().names()) {
    const Hardware hardware = load_hardware(name);
    rows.push_back(hardware_json(hardware));
    table.add(
        {name, hardware.architecture, std::to_string(hardware.cores),
         rounded_text(hardware.peak(hardware.default_dtype())), exact_text(hardware.main_memory().capacity),
         exact_text(hardware.main_memory().bandwidth(hardware.clock)),
         hardware.shared_levels().front().on_chip() ? exact_text(hardware.shared_levels().front().capacity)
                                                    : "-",
         rounded_text(hardware.power_limit), hardware.profile});
  }
  return print_list(arguments, "devices", rows, table);
}

int hw_show(const Arguments& arguments) {
  if (!model_settings(setup_choice(arguments).settings).empty())
    throw InputError("--set: a device has no model to change");
  Hardware hardware = load_hardware(arguments.hardware);
  change_hardware(hardware, setup_choice(arguments).settings);
  if (lower(arguments.format) == "toml") {
    fmt::print("{}", hardware_toml(hardware));
    return kSuccess;
  }
  Json json = versioned();
  json.update(hardware_json(hardware));
  for (const auto& [name, area] : area_parts(hardware)) json["area_parts_mm2"][name] = area.value;
  json["figures"] = json_of(fields_of(hardware));
  if (print_for_programs(arguments, json, Json::array({json}))) return kSuccess;

  fmt::print("{}\nSource: {}\n\nDerived, so they follow --set:\n\n", hardware.name, hardware.source);
  Table peaks({"dtype", ">peak", ">ridge, FLOP/B"});
  for (const DType type : kArithmeticTypes) {
    if (hardware.product_rate(type))
      peaks.add({std::string(name_of(type)), rounded_text(hardware.peak(type)),
                 fmt::format("{:.1f}", hardware.ridge(type))});
  }
  peaks.print();
  fmt::print("\n");
  Table levels({"level", ">whole device", ">bandwidth", ">latency"});
  for (const MemoryLevel& level : hardware.levels) {
    const double copies = level.scope == Scope::core ? product(hardware.cores) : 1;
    levels.add({level.name, rounded_text(level.capacity * copies),
                rounded_text(level.bandwidth(hardware.clock) * copies),
                rounded_text(level.latency(hardware.clock))});
  }
  levels.print();
  fmt::print("\n");
  Table areas({"area, roughly", ">mm2"});
  for (const auto& [name, area] : area_parts(hardware)) areas.add({name, fmt::format("{:.1f}", area.value)});
  areas.add_rule();
  areas.add({"total", fmt::format("{:.1f}", area_of(hardware).value)});
  areas.print();
  fmt::print("\nChange any of these with --set KEY=VALUE:\n\n");
  print_fields(fields_of(hardware));
  return kSuccess;
}

int stack_list(const Arguments& /*arguments*/) {
  for (const std::string& name : stack_catalog().names())
    fmt::print("{}{}\n", name, name == kDefaultStack ? " (default)" : "");
  return kSuccess;
}

int stack_show(const Arguments& arguments) {
  Setup setup = load_setup(setup_choice(arguments));
  fmt::print("format_version = {}\n{}", kFormatVersion, fields_of(setup.stack).toml());
  return kSuccess;
}

int system_list(const Arguments& /*arguments*/) {
  Table table({"system", "fabric", ">devices a node", ">network a NIC"});
  for (const std::string& name : system_catalog().names()) {
    const System system = load_system(name, {});
    table.add({name, std::string(name_of(system.node.fabric)), std::to_string(system.node.devices),
               system.network.bandwidth ? exact_text(system.network.bandwidth) : "-"});
  }
  table.print();
  return kSuccess;
}

int system_show(const Arguments& arguments) {
  System system = load_system(arguments.system, {});
  if (system.platform)
    throw InputError("{}: is a SimGrid platform, which has no TOML form", arguments.system);
  fmt::print("format_version = {}\n{}", kFormatVersion, fields_of(system).toml());
  return kSuccess;
}

}  // namespace tilesim::cli
