#include "validate/joint/homes.hpp"

#include "hw_models/devices/energies.hpp"
#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

const Entry* entry_of(const Document& layer, std::string_view key) {
  const auto entry = std::ranges::find(layer.entries, key, &Entry::key);
  return entry == layer.entries.end() ? nullptr : &*entry;
}

std::vector<Document> unfitted(std::vector<Document> layers) {
  for (Document& layer : layers) {
    if (layer.fitted) layer.entries.clear();
  }
  return layers;
}

bool may_live(const std::string& key, const std::string& home) {
  // The rows cannot tell these from the latencies that they hide.
  if (key.ends_with(".in_flight")) return false;
  const bool of_silicon = begins_any(key, {"memory.", "cache.", "launch.", "power."});
  if (is_chip(home)) return of_silicon || std::ranges::count(kChipKeys, key) > 0;
  return home == kSharedProfile || !of_silicon;
}

// A figure that is set by hand hides the fitted values before it.
std::vector<std::string> profile_homes(const std::vector<Document>& layers, const std::string& key) {
  std::vector<std::string> homes;
  std::vector<std::string> held;
  for (const Document& layer : layers) {
    if (entry_of(layer, key) != nullptr) homes.clear();
    if (const Entry* list = entry_of(layer, "held"))
      std::ranges::copy(split(list->text, ','), std::back_inserter(held));
    if (layer.fitted && may_live(key, layer.origin) && !begins_any(key, held)) homes.push_back(layer.origin);
  }
  return homes;
}

// A stack shares its base's values, unless it sets the figure itself.
std::vector<std::string> stack_homes(const std::vector<Document>& layers, const std::string& key) {
  std::vector<std::string> homes;
  std::vector<std::string> costs;
  for (const Document& layer : layers) {
    if (entry_of(layer, key) != nullptr) homes.clear();
    if (const Entry* list = entry_of(layer, "fit")) costs = split(list->text, ',');
    if (!layer.fitted || layer.origin.ends_with(kWholeRuns) || std::ranges::count(costs, key) == 0) continue;
    const std::vector<std::string> parts = split(layer.origin, '@');
    if (!homes.empty() && split(homes.front(), '@').front() != parts.front()) continue;
    const bool of_gpus = parts.size() > 1 && parts.back() != "older";
    // Each chip's rows have a harness of their own.
    if (of_gpus && (is_host_cost(key) || (is_chip(parts.back()) && !key.starts_with("benchmark.")))) continue;
    if (of_gpus || parts.size() == 1 || homes.empty()) homes.push_back(layer.origin);
  }
  return homes;
}

// A file holds one number, so all that it acts on must start from the same.
void require_one_start(const Parameters& parameters, const Knob& knob) {
  for (const Rig& rig : parameters.rigs) {
    for (const Knob& other : rig.knobs) {
      if (other.values.front() != knob.values.front() || other.start == knob.start) continue;
      throw InputError(
          "{}: {} is fitted there, but starts from other figures on some devices; set it there by hand",
          parameters.values[knob.values.front()].home, knob.key);
    }
  }
}

}  // namespace

bool is_chip(const std::string& home) { return device_catalog().has(home); }

void add_unfitted_rig(Parameters& parameters, const Source& source) {
  Setup setup = *source.setup;
  Device& device = setup.device;
  const std::vector<Document> profile = unfitted(profile_layers(device.hardware.profile));
  device.profile = profile_of(profile);
  adopt_energies(device.hardware, device.profile.power.energies);
  const std::vector<Document> stack =
      unfitted(stack_layers(source.choice.stack, device, source.choice.stack_version));
  setup.stack = stack_of(stack, device.hardware);
  parameters.add_rig(std::move(setup), [&](Subject subject, const std::string& key) {
    return subject == Subject::profile ? profile_homes(profile, key) : stack_homes(stack, key);
  });
  for (const Knob& knob : parameters.rigs.back().knobs) require_one_start(parameters, knob);
  // What only some chips share is drawn the harder towards what all do.
  for (const Knob& knob : parameters.rigs.back().knobs) {
    for (const std::size_t value : std::span(knob.values).subspan(1)) {
      double& pull = parameters.values[value].pull;
      pull = std::max(pull, 2.0);
    }
  }
}

// A cost belongs to the stack, or the release of it, that last set it by hand.
void add_whole_rig(Parameters& parameters, const Source& source) {
  Setup setup = *source.setup;
  std::vector<Document> layers = stack_layers(source.choice.stack, setup.device, source.choice.stack_version);
  for (Document& layer : layers) {
    if (layer.origin.ends_with(kWholeRuns)) layer.entries.clear();
  }
  setup.stack = stack_of(layers, setup.device.hardware);
  const std::vector<std::string> costs = split(setup.stack.fit_whole, ',');
  parameters.add_rig(std::move(setup), [&](Subject subject, const std::string& key) {
    std::vector<std::string> homes;
    if (subject != Subject::stack || std::ranges::count(costs, key) == 0) return homes;
    for (const Document& layer : layers) {
      if (entry_of(layer, key) != nullptr) homes.clear();
      if (homes.empty() && layer.origin.ends_with(kWholeRuns)) homes.push_back(layer.origin);
    }
    return homes;
  });
  for (const Knob& knob : parameters.rigs.back().knobs) require_one_start(parameters, knob);
}

}  // namespace tilesim
