#include "hw_models/devices/profile.hpp"

#include "support/memo.hpp"

namespace tilesim {
namespace {

void add_family(Fields& fields, const std::string& table, FamilyProfile& family) {
  fields.add(table + "matrix_share", family.matrix_share, {0.3, 1}, "of the product rate, in the inner loop");
  fields.add(table + "vector_share", family.vector_share, {0.25, 1},
             "of vector issue slots that do useful work");
  fields.add(table + "vector_exposed", family.vector_exposed, {0.01, 0.99},
             "of overlapping vector and matrix work that contends for issue");
  fields.add(table + "sfu_exposed", family.sfu_exposed, {0.02, 1},
             "of overlapping vector and SFU work that waits for the other's results");
  fields.add(table + "memory_share", family.memory_share, {0.6, 1.15},
             "DRAM bandwidth of its access pattern, over the sustained");
  fields.add(table + "cache_share", family.cache_share, {0.4, 1.6},
             "cache bandwidth of its access pattern, over the sustained");
  fields.add(table + "port_share", family.port_share, {0.25, 1},
             "of a core's port that its kind of load can fill");
  fields.add(table + "store_cost", family.store_cost, {1, 3},
             "cache time of a written byte, over a read one");
  fields.add(table + "queueing", family.queueing, {0.005, 2},
             "burstiness of its requests: q in latency x (1 + q u / (1 - u))");
  fields.add(table + "lockstep_loss", family.lockstep_loss, {0.002, 0.5},
             "more DRAM time in the first wave, whose blocks crowd the same channels");
  fields.add(table + "in_flight", family.in_flight, {8e3, 256e3},
             "bytes that its loads keep under way on the reference core");
  fields.add(table + "handoff_latency", family.handoff_latency, {10, 6000},
             "between two tiles of a persistent block, even with the epilogue hidden");
  fields.add(table + "step_latency", family.step_latency, {1, 1500},
             "barriers and dependent issue in each step");
  fields.add(table + "load_latency", family.load_latency, {5, 3000},
             "address generation and signalling of a load");
  fields.add(table + "block_latency", family.block_latency, {10, 12000},
             "index arithmetic and drain of each block");
  fields.add(table + "kernel_latency", family.kernel_latency, {10, 16000},
             "cold instruction cache, descriptors and barrier set-up");
}

void add_power(Fields& fields, PowerProfile& power) {
  fields.add("power.voltage_slope", power.voltage_slope, {0.2, 1.6}, "relative change of voltage with clock");
  fields.add("power.voltage_floor", power.voltage_floor, {0.55, 0.95}, "lowest voltage, over the reference");
  FittedEnergies& energies = power.energies;
  fields.add("power.matrix_energy", energies.matrix, {0.05e-12, 2e-12}, "the device's matrix.energy");
  fields.add("power.vector_energy", energies.vector, {0.5e-12, 20e-12}, "the device's vector.energy");
  fields.add("power.sram_energy", energies.sram, {0.4, 2.5},
             "the energy of each level on the chip, over the architecture's");
  fields.add("power.dram_energy", energies.dram, {0.4, 2.5},
             "the energy of a byte from main memory, over the architecture's");
  fields.add("power.burst", power.burst, {0.01, 1.5},
             "share over the limit allowed before the governor acts");
  fields.add("power.burst_time", power.burst_time, {2e-3, 1}, "time that the governor takes to act");
}

}  // namespace

Fields parameters_of(Profile& profile) {
  Fields fields;
  fields.add("memory.sustained", profile.memory_sustained, {0.6, 0.99},
             "of nominal DRAM bandwidth, after refresh");
  fields.add("memory.write_cost", profile.memory_write_cost, {1, 2},
             "DRAM time of a written byte, over a read one");
  fields.add("cache.sustained", profile.cache_sustained, {0.45, 1}, "of a cache's nominal bandwidth");
  fields.add("cache.copies", profile.cache_copies, {1, 2},
             "of a line that many cores read, one in each partition");
  fields.add("cache.blocking", profile.cache_blocking, {0.005, 0.6},
             "of the time spent on hits, during which misses wait");
  fields.add("cache.usable", profile.cache_usable, {0.4, 1.1},
             "reuse distance that hits half the time, over the size");
  fields.add("cache.spread", profile.cache_spread, {0.02, 0.9},
             "relative width of the fall from all hits to none");
  fields.add("cache.interleave", profile.cache_interleave, {512, 0x1p30},
             "longest power-of-two stride whose rows still spread over all channels");
  fields.add("cache.crowding", profile.cache_crowding, {1, 64},
             "most that longer strides divide the first cache's bandwidth by");
  fields.add("launch.ramp", profile.launch_ramp, {0.1e-6, 3e-6},
             "dispatch and final flush, inside a kernel's time");
  fields.add("launch.graph_gap", profile.graph_gap, {0.05e-6, 3e-6}, "idle time between kernels of a graph");
  fields.add("launch.stream_gap", profile.stream_gap, {0.2e-6, 5e-6},
             "idle time between kernels of a stream");
  add_power(fields, profile.power);
  add_parameters(fields, profile.link);
  for (const Family family : all_values<Family>()) {
    add_family(fields, fmt::format("{}.", name_of(family)), profile.families[family]);
  }
  return fields;
}

Fields fields_of(Profile& profile) {
  Fields fields = parameters_of(profile);
  // The rest is never fitted.
  fields.add("power.idle_per_core", profile.power.energies.idle_per_core, {0, 200},
             "a measured idle power, to which the device's parts are scaled; 0 for none");
  fields.add("power.reference_clock", profile.power.reference_clock, {5e8, 4e9},
             "the clock at which the energies hold");
  fields.add("reference_in_flight", profile.reference_in_flight, {1e3, 1e9},
             "the core.in_flight at which each family's in_flight holds");
  for (const Family family : all_values<Family>()) {
    fields.add(fmt::format("{}.activity", name_of(family)), profile.families[family].activity, {0.4, 2},
               "switching in its arithmetic, against a random GEMM's");
  }
  fields.add("held", profile.held, "beginnings of the keys that calibrate leaves as they are");
  fields.add("origin", profile.origin, "");
  const auto add_evidence = [&](std::string_view subject, Evidence& evidence) {
    const std::string table = fmt::format("evidence.{}.", subject);
    fields.add(table + "device", evidence.device, "");
    fields.add(table + "fitted_pct", evidence.fitted_pct, {}, "");
    fields.add(table + "cross_validated_pct", evidence.cross_validated_pct, {}, "");
  };
  for (const Family family : all_values<Family>()) add_evidence(name_of(family), profile.evidence[family]);
  add_evidence("link", profile.link_evidence);
  return fields;
}

void migrate_profile(Document& document) {
  const auto both = std::ranges::find(document.entries, "power.memory_energy", &Entry::key);
  if (both == document.entries.end()) return;
  both->key = "power.dram_energy";
  document.entries.insert(both, {"power.sram_energy", both->text, both->line});
}

std::vector<Document> profile_layers(std::string_view preset_or_path, const Hardware& hardware) {
  std::vector<Document> layers;
  for (Document& document : profile_catalog().open_with_bases(preset_or_path)) {
    migrate_profile(document);
    const std::string origin = document.origin;
    if (layers.emplace_back(std::move(document)).preset)
      layers.push_back(fitted_profile_catalog().fitted(origin));
    if (origin != hardware.profile) continue;
    for (const auto& [key, text] : hardware.measured) layers.back().entries.push_back({key, text});
  }
  return layers;
}

Profile profile_of(const std::vector<Document>& layers) {
  Profile profile;
  const Fields fields = fields_of(profile);
  EnumArray<Family, bool> given{};
  for (const Document& layer : layers) {
    for (const Family family : all_values<Family>()) {
      if (given[family]) continue;
      const std::string table = fmt::format("{}.", name_of(family));
      given[family] = std::ranges::any_of(layer.entries,
                                          [&](const Entry& entry) { return entry.key.starts_with(table); });
    }
    fields.set(layer);
    if (!layer.fitted) profile.lineage.push_back(layer.origin);
    for (const Family family : all_values<Family>()) {
      if (!given[family]) profile.families[family] = profile.families[relative_of(family)];
    }
  }
  return profile;
}

// A device needs its profile for its energies, and a run needs it again, so each preset is read once.
Profile load_profile(std::string_view preset_or_path, const Hardware& hardware) {
  static Memo<Profile> presets;
  const auto read = [&] { return profile_of(profile_layers(preset_or_path, hardware)); };
  if (!profile_catalog().has(preset_or_path) || !hardware.measured.empty()) return read();
  return *presets.get(std::string(preset_or_path), read);
}

// Its `base` is what ties it to the costs that stacks have fitted on that device.
std::string profile_toml(Profile profile) {
  std::string base;
  for (const std::string& name : profile.lineage) {
    if (profile_catalog().has(name)) base = fmt::format("base = {}\n", toml_string(name));
  }
  return fmt::format("format_version = {}\n{}{}", kFormatVersion, base, fields_of(profile).toml());
}

}  // namespace tilesim
