// `model`, `hw`, `profile`, `stack` and `system`.
#include "frontend/commands/listings.hpp"

#include "frontend/commands/inputs.hpp"
#include "frontend/json/listing_json.hpp"
#include "frontend/text/listing_text.hpp"
#include "frontend/text/text_table.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/package.hpp"
#include "support/files.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim::cli {
namespace {

ShowFormat show_format(const Arguments& arguments, ShowFormat usual) {
  return arguments.format.empty() ? usual : parse_name<ShowFormat>(arguments.format, "--format");
}

// The settings of one subject, which are all that its `show` takes.
Settings own_settings(const Arguments& arguments, Subject subject, std::string_view rule) {
  Settings own = settings_of(subject, arguments.changes());
  if (own.size() < arguments.set.size()) throw InputError("--set: {}", rule);
  return own;
}

template <class Value>
std::string shown(const Arguments& arguments, const Value& value, std::string (*table)(Value),
                  Json (*json)(Value), std::string (*toml)(Value)) {
  const ShowFormat format = show_format(arguments, ShowFormat::table);
  if (format == ShowFormat::json) return json_text(json(value));
  if (format == ShowFormat::csv) return csv_text(Json::array({json(value)}));
  return format == ShowFormat::toml ? toml(value) : table(value);
}

int print_list(const Arguments& arguments, const char* key, const Json& rows, const std::string& table) {
  const Format format = format_of(arguments);
  Json json = versioned();
  json[key] = rows;
  print(format == Format::json ? json_text(json) : format == Format::csv ? csv_text(rows) : table);
  return kSuccess;
}

template <class Value>
int print_presets(const Arguments& arguments, const char* key, const Catalog& presets,
                  Value (*load)(std::string_view)) {
  std::vector<Value> values;
  Json rows = Json::array();
  for (const std::string& name : presets.names())
    rows.push_back(summary_json(values.emplace_back(load(name))));
  return print_list(arguments, key, rows, list_text(values));
}

int print_shown(const Shown& found) {
  warn(found.warnings);
  print(found.text);
  return kSuccess;
}

// A figure such as "30.7847364776767 pJ/B" was worked out and not given, so its last digits say nothing.
std::string without_long_tails(std::string_view text, std::string_view given) {
  constexpr std::size_t kLongest = 13;
  constexpr std::string_view kDigits = "0123456789.";
  std::string tidy;
  while (!text.empty()) {
    const bool is_number = kDigits.find(text.front()) != std::string_view::npos;
    const std::string_view run =
        text.substr(0, is_number ? text.find_first_not_of(kDigits) : text.find_first_of(kDigits));
    const bool is_long = is_number && run.size() > kLongest && std::ranges::count(run, '.') == 1 &&
                         given.find(run) == std::string_view::npos;
    tidy += is_long ? fmt::format("{}", tidy_number(parse_number(run))) : std::string(run);
    text.remove_prefix(run.size());
  }
  return tidy;
}

}  // namespace

Shown shown_model(const Arguments& arguments) {
  own_settings(arguments, Subject::model, "a model's keys begin with 'model.'");
  const Model model = model_of(arguments, open_sources());
  return {shown(arguments, model, model_text, model_json, model_toml), model.notes};
}

Shown shown_hardware(const Arguments& arguments) {
  const Settings settings = arguments.changes();
  if (!model_settings(settings).empty()) throw InputError("--set: a device has no model to change");
  Hardware hardware = load_hardware(arguments.hardware);
  change_hardware(hardware, settings);
  return {shown(arguments, hardware, hardware_text, hardware_json, hardware_toml),
          broken_limits({hardware, load_profile(hardware.profile, hardware)})};
}

int model_list(const Arguments& arguments) {
  return print_presets(arguments, "models", model_catalog(), load_model);
}

int model_show(const Arguments& arguments) { return print_shown(shown_model(arguments)); }

int hw_list(const Arguments& arguments) {
  return print_presets(arguments, "devices", device_catalog(), load_hardware);
}

int hw_show(const Arguments& arguments) {
  Shown device = shown_hardware(arguments);
  if (show_format(arguments, ShowFormat::table) == ShowFormat::toml)
    device.text = without_long_tails(device.text, std::filesystem::is_regular_file(arguments.hardware)
                                                      ? read_text(arguments.hardware)
                                                      : "");
  return print_shown(device);
}

int profile_list(const Arguments& arguments) {
  std::map<std::string, std::vector<std::string>> users;
  for (const std::string& name : device_catalog().names()) users[load_hardware(name).profile].push_back(name);
  Json rows = Json::array();
  TextTable table({"profile", "starts from", "fitted", "used by"});
  for (const std::string& name : profile_catalog().names()) {
    const Profile profile = load_profile(name);
    const std::string base = profile.lineage.size() > 1 ? profile.lineage[profile.lineage.size() - 2] : "";
    const bool fitted = std::ranges::count(profile.evidence, name, &Evidence::device) > 0;
    rows.push_back({{"name", name}, {"base", base}, {"fitted", fitted}, {"devices", users[name]}});
    table.add({name, base, fitted ? "yes" : "no", join(users[name], ", ")});
  }
  return print_list(arguments, "profiles", rows, table.text());
}

int profile_show(const Arguments& arguments) {
  const Settings changes =
      own_settings(arguments, Subject::profile, "a profile's keys begin with 'profile.'");
  const std::string& name = arguments.profile;
  const bool of_device = !profile_catalog().has(name) && device_catalog().has(device_preset(name));
  Profile profile = load_profile(of_device ? load_hardware(name).profile : name);
  const Fields fields = fields_of(profile);
  for (const auto& [key, text] : changes)
    at_place("--set: profile", [&, &own = key, &value = text] { fields.set(own, value); });
  Json json = versioned();
  json.update({{"name", profile.lineage.back()}, {"figures", json_of(fields)}});
  const ShowFormat format = show_format(arguments, ShowFormat::toml);
  if (format == ShowFormat::toml) print(profile_toml(profile));
  if (format == ShowFormat::json) print(json_text(json));
  if (format == ShowFormat::csv) print(csv_text(Json::array({json})));
  if (format == ShowFormat::table)
    print("Change any of these with --set profile.KEY=VALUE:\n\n" + fields_text(fields));
  return kSuccess;
}

int stack_list(const Arguments& arguments) {
  Json rows = Json::array();
  TextTable table({"stack", "release", "what it is"});
  for (const std::string& name : stack_catalog().names()) {
    const Stack stack = load_stack(name, {});
    const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    rows.push_back({{"name", name},
                    {"default", name == kDefaultStack},
                    {"description", stack.description},
                    {"release", or_null(stack.release)},
                    {"oldest_release", or_null(stack.oldest_release)}});
    const std::string from = stack.oldest_release.empty() ? "" : stack.oldest_release + " to ";
    table.add({name + (name == kDefaultStack ? " (default)" : ""),
               stack.release.empty() ? "any" : from + stack.release, stack.description});
  }
  return print_list(arguments, "stacks", rows, table.text());
}

int stack_show(const Arguments& arguments) {
  own_settings(arguments, Subject::stack, "a stack's keys begin with 'stack.'");
  Setup setup = load_setup(arguments);
  print(fmt::format("format_version = {}\n{}", kFormatVersion, fields_of(setup.stack).toml()));
  return kSuccess;
}

int system_list(const Arguments& arguments) {
  Json rows = Json::array();
  TextTable table({"system", "fabric", ">devices a node", ">network a NIC"});
  for (const std::string& name : system_catalog().names()) {
    const System system = load_system(name, {});
    const Bandwidth network = system.network.bandwidth;
    rows.push_back({{"name", name},
                    {"fabric", name_of(system.node.fabric)},
                    {"node_devices", system.node.devices},
                    {"network_bytes_per_s", network ? Json(network.value) : Json()}});
    table.add({name, std::string(name_of(system.node.fabric)), std::to_string(system.node.devices),
               network ? exact_text(network) : "-"});
  }
  return print_list(arguments, "systems", rows, table.text());
}

int system_show(const Arguments& arguments) {
  System system = load_system(arguments.system, {});
  if (system.platform)
    throw InputError("{}: is a SimGrid platform, which has no TOML form", arguments.system);
  const Settings changes =
      own_settings(arguments, Subject::system, "a system's keys begin with 'node.' or 'network.'");
  at_place("--set", [&] { change_system(system, changes); });
  print(fmt::format("format_version = {}\n{}", kFormatVersion, fields_of(system).toml()));
  return kSuccess;
}

}  // namespace tilesim::cli
