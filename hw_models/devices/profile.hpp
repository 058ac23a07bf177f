// Physical parameters that no datasheet gives. They are fitted, in terms that carry over to another device.
#pragma once

#include <string>
#include <vector>

#include "hw_models/devices/hardware.hpp"
#include "hw_models/devices/link_profile.hpp"
#include "support/fields.hpp"
#include "support/units.hpp"

namespace tilesim {

// Kernels that are built alike, and so share parameters.
enum class Family {
  gemm,
  vector_gemm,
  narrow_gemm,
  unpacking_gemm,
  experts,
  prefill,
  decode,
  latent_prefill,
  latent_decode,
  rows,
  convolution,
  chunked,
  recurrent,
  state_update,
  indexer,
  selection,
  gathered
};
constexpr auto names_of(Family /*unused*/) {
  return names("gemm", "vector_gemm", "narrow_gemm", "unpacking_gemm", "experts", "prefill", "decode",
               "latent_prefill", "latent_decode", "rows", "convolution", "chunked", "recurrent",
               "state_update", "indexer", "selection", "gathered");
}

// The family whose parameters this one takes where it has none of its own.
constexpr Family relative_of(Family family) {
  if (family == Family::narrow_gemm || family == Family::unpacking_gemm || family == Family::experts)
    return Family::gemm;
  if (family == Family::latent_prefill) return Family::prefill;
  return family == Family::latent_decode ? Family::decode : family;
}

// The meaning and bounds of every member are in profile.cpp.
struct FamilyProfile {
  double matrix_share = 0.95;
  double vector_share = 0.7;
  double vector_exposed = 0.3;
  double sfu_exposed = 0.3;
  double memory_share = 1;
  double cache_share = 1;
  double port_share = 0.85;
  double store_cost = 1.3;
  double queueing = 0.08;
  double lockstep_loss = 0.03;
  Bytes in_flight{30e3};
  Cycles handoff_latency{200};
  double activity = 1;
  Cycles step_latency{30};
  Cycles load_latency{200};
  Cycles block_latency{600};
  Cycles kernel_latency{800};
};

// How well a family's parameters matched measurement, and where.
struct Evidence {
  std::string device;  // empty if the parameters were set by hand
  double fitted_pct = 0;
  double cross_validated_pct = 0;
};

struct PowerProfile {
  FittedEnergies energies;
  Hertz reference_clock{1.4e9};
  double voltage_slope = 0.8;
  double voltage_floor = 0.7;
  double burst = 0.2;
  Seconds burst_time{0.03};
};

struct Profile {
  std::vector<std::string> lineage;  // the profiles that this one starts from, then itself
  std::string origin;
  std::string held;  // beginnings of the keys that were measured directly, which no fit moves

  double memory_sustained = 0.92;
  double memory_write_cost = 1.1;
  double cache_sustained = 0.78;
  double cache_copies = 1.15;
  double cache_blocking = 0.08;
  double cache_usable = 0.85;
  double cache_spread = 0.3;
  Bytes cache_interleave{0x1p30};  // so long that no stride reaches it, as where addresses are hashed
  double cache_crowding = 16;
  Bytes reference_in_flight{30e3};
  Seconds launch_ramp{0.6e-6};
  Seconds graph_gap{0.4e-6};
  Seconds stream_gap{1.5e-6};
  PowerProfile power;
  LinkProfile link;
  EnumArray<Family, FamilyProfile> families{};
  EnumArray<Family, Evidence> evidence{};
  Evidence link_evidence;
};

// The profile that every GPU's starts from. Its evidence is that of devices which its fit had not seen.
inline constexpr std::string_view kSharedProfile = "gpu";

Catalog profile_catalog();
Catalog fitted_profile_catalog();

// The files that make up a profile, the first to apply first. Each preset is followed by its fitted values.
// What was measured on the hardware goes over its own profile, and under any file that starts from that one.
std::vector<Document> profile_layers(std::string_view preset_or_path, const Hardware& hardware = {});
Profile profile_of(const std::vector<Document>& layers);
Profile load_profile(std::string_view preset_or_path, const Hardware& hardware = {});

// Rewrites the keys of format version 1 that now have other names.
void migrate_profile(Document& document);

// A whole file, which `load_profile` reads back to the same parameters.
std::string profile_toml(Profile profile);

// The physical parameters alone; and those with the account of where they came from.
Fields parameters_of(Profile& profile);
Fields fields_of(Profile& profile);

}  // namespace tilesim
