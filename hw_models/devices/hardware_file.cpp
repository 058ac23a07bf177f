#include "hw_models/devices/hardware_file.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "hw_models/devices/area_anchor.hpp"
#include "hw_models/devices/energies.hpp"
#include "hw_models/devices/hierarchy.hpp"
#include "hw_models/devices/process.hpp"
#include "hw_models/devices/profile.hpp"
#include "hw_models/devices/sram.hpp"
#include "support/memo.hpp"

namespace tilesim {
namespace {

// A complaint that starts with a key belongs to the line that last gave that key.
void settle_in_place(Hardware& hardware, const std::vector<Document>& documents) {
  try {
    settle(hardware);
  } catch (const InputError& error) {
    const std::string_view complaint = error.what();
    std::string place = documents.back().origin;
    for (const Document& document : documents) {
      for (const Entry& entry : document.entries) {
        if (!document.preset && complaint.starts_with(entry.key + ':'))
          place = fmt::format("{}:{}", document.origin, entry.line);
      }
    }
    throw InputError("{}: {}", place, complaint);
  }
}

Bandwidth memory_bandwidth(const Hardware& hardware) {
  return hardware.main_memory().on_chip() ? Bandwidth{} : hardware.main_memory().bandwidth(hardware.clock);
}

// Another kind of DRAM takes other energy a byte, and another interface.
void follow_technology(Hardware& hardware, MemoryTechnology before,
                       const std::function<bool(const std::string&)>& is_given) {
  const auto memory = std::ranges::find(hardware.levels, "hbm", &MemoryLevel::name);
  if (before == hardware.memory_technology || memory == hardware.levels.end()) return;
  const MemoryPart from = part_of(before);
  const MemoryPart to = part_of(hardware.memory_technology);
  if (!is_given("hbm.energy")) memory->energy *= to.energy / from.energy;
  if (!is_given("area.hbm.bandwidth")) memory->area.fixed_bandwidth *= to.interface / from.interface;
}

// No time depends on these.
bool is_area_key(std::string_view key) {
  return key.starts_with("cost.") || (key.starts_with("area.") && key != "area.process");
}

void note_changes(Hardware& hardware, Hardware original) {
  const Fields before = fields_of(original);
  const Fields after = fields_of(hardware);
  for (const Field& field : after.all()) {
    if (field.key == "name" || field.key.ends_with("source") || is_area_key(field.key)) continue;
    const Field* old = before.find(field.key);
    // A level that was added is named once.
    if (old == nullptr && field.key.ends_with(".kind"))
      hardware.changes.push_back(field.key.substr(0, field.key.rfind('.')));
    if (old != nullptr && old->print() != field.print()) hardware.changes.push_back(field.key);
  }
}

void read_measured(Hardware& hardware, Document table) {
  if (table.entries.empty()) return;
  migrate_profile(table);
  Profile checked;
  fields_of(checked).set(table);
  for (const Entry& entry : table.entries) {
    std::erase_if(hardware.measured, [&](const Setting& earlier) { return earlier.first == entry.key; });
    hardware.measured.emplace_back(entry.key, entry.text);
  }
}

// The architecture's files, then the device's: later ones override earlier ones.
std::vector<Document> documents_of(std::string_view preset_or_path) {
  std::vector<Document> device = device_catalog().open_with_bases(preset_or_path, device_preset);
  std::vector<Document> all;
  for (const Document& document : device) {
    const auto entry = std::ranges::find(document.entries, "architecture", &Entry::key);
    if (entry == document.entries.end()) continue;
    all =
        at_place(document.place(*entry), [&] { return architecture_catalog().open_with_bases(entry->text); });
  }
  all.insert(all.end(), device.begin(), device.end());
  return all;
}

// The last word on it holds for every file of the chain.
bool scales_sram(const std::vector<Document>& documents) {
  bool scales = Hardware{}.sram_scaling;
  for (const Document& document : documents) {
    for (const Entry& entry : document.entries) {
      if (entry.key == "sram.scaling")
        scales = at_place(document.place(entry) + ": sram.scaling", [&] { return parse_flag(entry.text); });
    }
  }
  return scales;
}

// A file with a `base` changes that device. One without changes the preset whose name it has, or else the
// device whose latencies its architecture lists.
void set_and_scale(Hardware& hardware, const Fields& fields, const Document& document) {
  Hardware before = hardware;
  fields.set(document);
  const bool has_base = before.cores > 0;
  const bool restates = !has_base && device_catalog().has(hardware.name);
  if (restates) {
    before = load_hardware(hardware.name);
  } else if (!has_base && device_catalog().has(before.profile)) {
    before = load_hardware(before.profile);
  }
  const Fields earlier = fields_of(before);
  scale_sram(hardware, before, [&](const std::string& key) {
    // A whole file from `hw show` has every key, so only one that differs is the user's choice.
    if (restates) return fields.find(key)->print() != earlier.find(key)->print();
    return std::ranges::count(document.entries, key, &Entry::key) > 0;
  });
}

Hardware read_hardware(std::string_view preset_or_path) {
  std::vector<Document> documents = documents_of(preset_or_path);
  Hardware hardware;
  for (const Document& document : documents) declare_levels(hardware, document);
  const Fields fields = fields_of(hardware);
  const bool scales = scales_sram(documents);
  std::string started_as;
  AreaAnchor anchor;
  bool gives_board = false;
  for (Document& document : documents) {
    hardware.name =
        document.preset ? document.origin : std::filesystem::path(document.origin).stem().string();
    read_measured(hardware, document.take_table("measured"));
    anchor.open(document, hardware);
    const MemoryTechnology technology = hardware.memory_technology;
    if (document.preset || !scales) {
      fields.set(document);
    } else {
      set_and_scale(hardware, fields, document);
    }
    follow_technology(hardware, technology, [&](const std::string& key) {
      return document.preset || std::ranges::count(document.entries, key, &Entry::key) > 0;
    });
    anchor.close(document, hardware);
    for (const Entry& entry : document.entries) {
      if (document.preset) break;
      note_given_energy(hardware, entry.key, entry.text);
      gives_board = gives_board || entry.key == "power.board";
    }
    if (device_catalog().has(hardware.name)) started_as = hardware.name;
  }
  settle_in_place(hardware, documents);
  AreaAnchor::finish(hardware);
  std::optional<Hardware> original;
  if (!documents.back().preset && !started_as.empty()) original = load_hardware(started_as);
  follow_memory(hardware, memory_bandwidth(original && !gives_board ? *original : hardware));
  adopt_energies(hardware, load_profile(hardware.profile, hardware).power.energies);
  if (!original) return hardware;
  if (hardware.system.empty()) hardware.system = original->system;
  note_changes(hardware, std::move(*original));
  return hardware;
}

}  // namespace

std::string device_preset(std::string_view name) {
  const std::pair<std::string_view, std::string_view> aliases[] = {
      {"a100", "a100-sxm-80gb"}, {"h100", "h100-sxm"}, {"h200", "h200-sxm"}, {"v100", "v100-pcie"}};
  for (const auto& [alias, preset] : aliases) {
    if (lower(name) == alias) return std::string(preset);
  }
  return std::string(name);
}

std::shared_ptr<const Hardware> preset_hardware(const std::string& preset) {
  static Memo<Hardware> presets;
  return presets.get(preset, [&] { return read_hardware(preset); });
}

Hardware load_hardware(std::string_view preset_or_path) {
  const std::string preset = device_preset(preset_or_path);
  return device_catalog().has(preset) ? *preset_hardware(preset) : read_hardware(preset_or_path);
}

void change_hardware(Hardware& hardware, const Settings& settings) {
  if (settings.empty()) return;
  const auto kept = std::make_shared<const Hardware>(hardware);
  const Hardware& before = *kept;
  if (!hardware.as_loaded) hardware.as_loaded = kept;
  at_place("--set", [&] {
    const Fields fields = fields_of(hardware, &settings);
    // The other figures hold at the new process.
    Settings ordered = settings;
    std::ranges::stable_sort(ordered, {}, [](const Setting& one) { return one.first != "area.process"; });
    for (const auto& [key, text] : ordered) {
      if (key == "architecture" || key == "area.die" || key == "area.reference_process")
        throw InputError("{}: can only be chosen in a hardware file", key);
      if (key.starts_with("l2.") && !hardware.has_level("l2"))
        throw InputError("{}: {} has no L2; a hardware file can add one", key, hardware.name);
      fields.set(key, text);
      follow_process(hardware);
      note_given_energy(hardware, key, text);
      if (!is_area_key(key) && std::ranges::count(hardware.changes, key) == 0)
        hardware.changes.push_back(key);
    }
    settle(hardware);
  });
  const auto is_given = [&](const std::string& key) {
    return std::ranges::count(settings, key, &Setting::first) > 0;
  };
  follow_technology(hardware, before.memory_technology, is_given);
  if (!is_given("power.board")) follow_memory(hardware, memory_bandwidth(before));
  if (hardware.sram_scaling) scale_sram(hardware, before, is_given);
}

std::string hardware_toml(Hardware hardware) {
  std::string measured = hardware.measured.empty() ? "" : "\n[measured]\n";
  for (const auto& [key, text] : hardware.measured)
    measured += fmt::format("{} = {}\n", key, toml_string(text));
  std::string removed;
  for (const std::string& level : hardware.removed_levels)
    removed += fmt::format("\n[{}]\nkind = \"none\"\n", level);
  return fmt::format("format_version = {}\n{}{}{}", kFormatVersion, fields_of(hardware).toml(), removed,
                     measured);
}

void require_arithmetic(const Hardware& hardware, DType type) {
  if (hardware.product_rate(type)) return;
  std::vector<std::string> known;
  for (const DType other : kArithmeticTypes) {
    if (hardware.product_rate(other)) known.emplace_back(name_of(other));
  }
  throw InputError("dtype: {} has no {} arithmetic; it has {}", hardware.name, name_of(type),
                   join(known, ", "));
}

}  // namespace tilesim
