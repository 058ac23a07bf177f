#include "workloads/run/sources.hpp"

#include <algorithm>

#include "hw_models/devices/energies.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

void change_software_and_links(Setup& setup, const Settings& settings) {
  auto& [hardware, profile, system] = setup.device;
  const auto change = [&, &chip = hardware](Subject subject, const char* prefix, auto& part) {
    const Settings own = settings_of(subject, settings, chip);
    if (own.empty()) return false;
    const Fields fields = fields_of(part);
    for (const auto& [key, text] : own) {
      at_place(prefix, [&, &name = key, &value = text] { fields.set(name, value); });
      // What was fitted no longer holds, and a result's basis must say so.
      const std::string changed = fmt::format("{}.{}", prefix, key);
      if (std::ranges::count(chip.changes, changed) == 0) chip.changes.push_back(changed);
    }
    return true;
  };
  change(Subject::profile, "profile", profile);
  if (change(Subject::stack, "stack", setup.stack)) at_place("stack", [&] { check_stack(setup.stack); });

  const Settings links = settings_of(Subject::system, settings, hardware);
  // A multiple of the node's rate is one of the rate that its devices have.
  if (std::ranges::count(links, "node.bandwidth", &Setting::first) > 0 && !system.node.bandwidth)
    system.node.bandwidth = hardware.link_bandwidth;
  change_system(system, links);
}

}  // namespace

std::string Sources::locate(const std::string& name) const {
  namespace fs = std::filesystem;
  if (folder_.empty() || name.empty()) return name;
  std::error_code ignored;
  const auto is_source = [&](const fs::path& path) {
    return is_regular_file(path, ignored) || exists(path / "config.json", ignored);
  };
  const std::string ending = lower(fs::path(name).extension().string());
  // A file in the working directory must not stand in for one that is missing from the folder.
  const bool path = std::ranges::count(names(".toml", ".json", ".xml", ".csv", ".jsonl"), ending) > 0 ||
                    is_source(folder_ / name) || is_source(name);
  return path ? (folder_ / name).string() : name;
}

std::string Sources::locate(const std::string& name, const Catalog& presets) const {
  return presets.has(name) ? name : locate(name);
}

Hardware Sources::hardware(const RunSpec& choice) const { return hardware(choice, choice.changes()); }

Hardware Sources::hardware(const RunSpec& choice, const Settings& changes) const {
  Hardware hardware = *hardware_.get(
      choice.hardware, [&] { return load_hardware(locate(choice.hardware, device_catalog())); });
  change_hardware(hardware, settings_of(Subject::hardware, changes, hardware));
  return hardware;
}

// Each key holds all that its loader reads of the device.
Setup Sources::setup(const RunSpec& choice) const {
  const Settings changes = choice.changes();
  Device device{hardware(choice, changes)};
  const Hardware& chip = device.hardware;
  std::string profile = choice.profile + '\n' + chip.profile;
  for (const auto& [key, text] : chip.measured) profile += fmt::format("\n{}={}", key, text);
  device.profile = *profiles_.get(profile, [&] {
    return load_profile(choice.profile.empty() ? chip.profile : locate(choice.profile, profile_catalog()),
                        chip);
  });
  const std::string links = fmt::format("{}\n{}\n{}\n{}", choice.system, chip.system,
                                        chip.system.empty() ? chip.link_bandwidth.value : 0,
                                        std::ranges::count(chip.changes, "link.bandwidth"));
  device.system =
      *systems_.get(links, [&] { return load_system(locate(choice.system, system_catalog()), chip); });
  const std::string stack = stack_named(choice);
  const auto software =
      stacks_.get(join({stack, choice.stack_version, chip.architecture, profile}, "\n"),
                  [&] { return load_stack(locate(stack, stack_catalog()), device, choice.stack_version); });
  Setup setup{std::move(device), *software};
  at_place("--set", [&] { change_software_and_links(setup, changes); });
  adopt_energies(setup.device.hardware, setup.device.profile.power.energies);
  return setup;
}

Model Sources::model(const std::string& name) const {
  return *models_.get(name, [&] { return load_model(locate(name, model_catalog())); });
}

std::shared_ptr<const WorkloadFile> Sources::workload(const std::string& path) const {
  return workloads_.get(path, [&] {
    Conditions unused;
    return read_workload(locate(path), fields_of(unused));
  });
}

std::vector<Sequences> Sources::requests(const std::string& path, std::vector<std::string>& warnings) const {
  const auto found = requests_.get(path, [&] { return read_requests(locate(path)); });
  warnings.insert(warnings.end(), found->warnings.begin(), found->warnings.end());
  return found->batch;
}

}  // namespace tilesim
