#include "hw_models/devices/profile.hpp"

#include "support/memo.hpp"

namespace tilesim {
namespace {

void add_family(Fields& fields, const std::string& table, FamilyProfile& family) {
  fields.add(table + "matrix_share", family.matrix_share, {0.3, 1},
             "share of the peak matrix rate that the main loop reaches");
  fields.add(table + "vector_share", family.vector_share, {0.25, 1},
             "share of the vector unit's issue slots that do useful work");
  fields.add(table + "vector_exposed", family.vector_exposed, {0.01, 0.99},
             "share of overlapping vector and matrix work that contends for issue slots");
  fields.add(table + "sfu_exposed", family.sfu_exposed, {0.02, 1},
             "share of overlapping vector and SFU work in which one waits for the other");
  fields.add(table + "memory_share", family.memory_share, {0.6, 1.15},
             "DRAM bandwidth that these kernels reach, as a multiple of the sustained bandwidth");
  fields.add(table + "cache_share", family.cache_share, {0.4, 1.6},
             "cache bandwidth that these kernels reach, as a multiple of the sustained bandwidth");
  fields.add(table + "port_share", family.port_share, {0.25, 1},
             "share of core.port, the bandwidth into one core, that these kernels' loads reach");
  fields.add(table + "store_cost", family.store_cost, {1, 3},
             "time to write a byte to a cache, as a multiple of the time to read one");
  fields.add(table + "queueing", family.queueing, {0.005, 2},
             "growth of DRAM latency with utilisation u: q in latency x (1 + q u / (1 - u))");
  fields.add(table + "lockstep_loss", family.lockstep_loss, {0.002, 0.5},
             "share of extra DRAM time in the first wave, whose blocks crowd the same channels");
  fields.add(table + "in_flight", family.in_flight, {8e3, 256e3},
             "bytes of loads that these kernels keep in flight on a core with reference_in_flight");
  fields.add(table + "handoff_latency", family.handoff_latency, {10, 6000},
             "cycles between two tiles of a persistent block, even with the epilogue hidden");
  fields.add(table + "step_latency", family.step_latency, {1, 1500},
             "cycles of barriers and dependent instructions in each main-loop iteration");
  fields.add(table + "load_latency", family.load_latency, {5, 3000},
             "cycles that address generation and signalling add to a load's latency");
  fields.add(table + "block_latency", family.block_latency, {10, 12000},
             "fixed cycles of each thread block, for index arithmetic and draining its pipeline");
  fields.add(table + "kernel_latency", family.kernel_latency, {10, 16000},
             "start-up cycles of each kernel: cold instruction cache, descriptors and barriers");
}

void add_power(Fields& fields, PowerProfile& power) {
  fields.add("power.voltage_slope", power.voltage_slope, {0.2, 1.6},
             "relative change in voltage per relative change in clock (DVFS)");
  fields.add("power.voltage_floor", power.voltage_floor, {0.55, 0.95},
             "lowest voltage, as a share of the voltage at power.reference_clock");
  FittedEnergies& energies = power.energies;
  fields.add("power.matrix_energy", energies.matrix, {0.05e-12, 2e-12},
             "energy per FLOP of the matrix unit, which sets the device's matrix.energy");
  fields.add("power.vector_energy", energies.vector, {0.5e-12, 20e-12},
             "energy per FLOP of the vector unit, which sets the device's vector.energy");
  fields.add("power.sram_energy", energies.sram, {0.4, 2.5},
             "energy per byte of each on-chip level, as a multiple of the architecture's");
  fields.add("power.dram_energy", energies.dram, {0.4, 2.5},
             "energy per byte of main memory, as a multiple of the architecture's");
  fields.add("power.burst", power.burst, {0.01, 1.5},
             "share by which power may exceed power.limit before the clock is throttled");
  fields.add("power.burst_time", power.burst_time, {2e-3, 1},
             "time that the power governor takes to throttle the clock");
}

}  // namespace

Fields parameters_of(Profile& profile) {
  Fields fields;
  fields.add("memory.sustained", profile.memory_sustained, {0.6, 0.99},
             "share of the peak DRAM bandwidth that can be sustained, after refresh");
  fields.add("memory.write_cost", profile.memory_write_cost, {1, 2},
             "time to write a byte to DRAM, as a multiple of the time to read one");
  fields.add("cache.sustained", profile.cache_sustained, {0.45, 1},
             "share of a cache's peak bandwidth that can be sustained");
  fields.add("cache.copies", profile.cache_copies, {1, 2},
             "mean copies that a partitioned cache keeps of a line that many cores read");
  fields.add("cache.blocking", profile.cache_blocking, {0.005, 0.6},
             "share of the time spent on cache hits during which misses must wait");
  fields.add("cache.usable", profile.cache_usable, {0.4, 1.1},
             "reuse distance at which half of the accesses hit, as a share of the cache's size");
  fields.add("cache.spread", profile.cache_spread, {0.02, 0.9},
             "half-width of the fall from all hits to none, as a share of the usable cache size");
  fields.add("cache.interleave", profile.cache_interleave, {512, 0x1p30},
             "longest power-of-two row stride that still spreads over all of a cache's channels");
  fields.add("cache.crowding", profile.cache_crowding, {1, 64},
             "most that strides above cache.interleave divide the first cache's bandwidth by");
  fields.add("launch.ramp", profile.launch_ramp, {0.1e-6, 3e-6},
             "time to dispatch a kernel and flush its writes, counted in the kernel's duration");
  fields.add("launch.graph_gap", profile.graph_gap, {0.05e-6, 3e-6},
             "idle time between two kernels of a CUDA graph");
  fields.add("launch.stream_gap", profile.stream_gap, {0.2e-6, 5e-6},
             "idle time between two kernels that are queued on a stream");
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
             "measured idle power per core, to which the idle figures are scaled; 0 for none");
  fields.add("power.reference_clock", profile.power.reference_clock, {5e8, 4e9},
             "core clock at which the energy figures hold");
  fields.add("reference_in_flight", profile.reference_in_flight, {1e3, 1e9},
             "value of core.in_flight at which each kernel family's in_flight holds");
  for (const Family family : all_values<Family>()) {
    fields.add(fmt::format("{}.activity", name_of(family)), profile.families[family].activity, {0.4, 2},
               "switching activity of these kernels' arithmetic, relative to a GEMM on random data");
  }
  fields.add("held", profile.held,
             "prefixes of the keys that were measured directly, which calibrate leaves unchanged");
  fields.add("origin", profile.origin, "where the profile's values come from");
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
