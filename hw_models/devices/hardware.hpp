// One accelerator, as its datasheet describes it.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hw_models/devices/memory_technology.hpp"
#include "support/dtype.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace tilesim {

// A file removes a level of its base or architecture by giving it the kind `none`.
enum class LevelKind { scratchpad, cache, backing, none };
constexpr auto names_of(LevelKind /*unused*/) { return names("scratchpad", "cache", "backing", "none"); }

// Which cores share a level. A group is a die of a chip that has several.
enum class Scope { core, group, device };
constexpr auto names_of(Scope /*unused*/) { return names("core", "group", "device"); }

// Levels that the cores share: caches, main memory, then any tiers behind it.
inline constexpr std::size_t kMaxSharedLevels = 4;
template <class T>
using PerSharedLevel = std::array<T, kMaxSharedLevels>;

// The silicon that one unit of a resource takes. Until a file or the process gives it, it is negative.
template <class Resource>
using Density = decltype(Area{} / Resource{});

struct LevelArea {
  Density<Bytes> capacity{-1};
  Density<BytesPerCycle> width{-1};
  Density<Bandwidth> fixed_bandwidth;
};

struct AreaModel {
  std::string source;
  double process = 0;            // in nanometres
  double reference_process = 0;  // that the densities and energies hold for; they follow it to `process`
  Density<FlopsPerCycle> matrix{-1};
  Density<FlopsPerCycle> format{-1};
  Density<BytesPerCycle> mesh{-1};
  Density<FlopsPerCycle> vector{-1};
  Density<FlopsPerCycle> sfu{-1};
  Density<Bandwidth> link{-1};
  Area core{-1};
  Area other{-1};
};

// What one unit of a resource draws while it does nothing, at the reference clock and voltage.
template <class Resource>
using IdleDensity = decltype(Watts{} / Resource{});

// The defaults divide an A100's measured idle power among its parts; docs/explanation/power.md has the
// method.
struct IdlePower {
  IdleDensity<FlopsPerCycle> matrix = Watts{32e-3} / FlopsPerCycle{1e3};
  IdleDensity<FlopsPerCycle> vector = Watts{360e-3} / FlopsPerCycle{1e3};
  Watts core{0.17};
  Watts board{-1};  // negative until a file or main memory's bandwidth gives it
};

// What a profile says of a chip's energies. The last two are multiples of its architecture's.
struct FittedEnergies {
  JoulesPerFlop matrix{0.4e-12};
  JoulesPerFlop vector{3e-12};
  double sram = 1;
  double dram = 1;
  Watts idle_per_core;  // 0 unless it was measured
};

// Units beside a memory's banks. The meaning of every member, here and in the next three, is in
// hardware_fields.cpp.
struct NearCompute {
  FlopRate rate;  // 0 if there are none
  Bandwidth bandwidth;
  Count units = 1024;
  JoulesPerFlop flop_energy{1e-12};
  double byte_energy = 0.3;
  std::string operators = "attention";

  friend bool operator==(const NearCompute&, const NearCompute&) = default;
};

// A router beside each core, which also has a slice of the first shared level.
struct Mesh {
  BytesPerCycle link;  // 0 for a crossbar
  Count columns = 0;
  Cycles hop{2};
  JoulesPerByte energy{0.5e-12};

  friend bool operator==(const Mesh&, const Mesh&) = default;
};

// Each has an equal part of the cores, and of every level that the whole device shares.
struct Dies {
  Count count = 1;
  Bandwidth bandwidth;  // 0 if it is no limit
  Seconds latency;
  JoulesPerByte energy;
  double affinity = 0;

  // Of the bytes that are asked of those levels, the share that lies on another die.
  double remote() const { return (1 - affinity) * (1 - 1 / as_double(count)); }
  friend bool operator==(const Dies&, const Dies&) = default;
};

// In dollars. Zero stands for the usual figure.
struct Prices {
  double wafer = 0;
  double memory_gb = 0;
  double defects = 0.1;
};

// On-chip figures are held per clock and off-chip ones per second; the other of each pair is zero.
struct MemoryLevel {
  std::string name;
  std::string parent;
  std::string source;
  LevelKind kind = LevelKind::cache;
  Scope scope = Scope::device;
  Count groups = 1;  // which divide the capacity and bandwidth equally
  Bytes capacity;
  BytesPerCycle width;
  Bandwidth fixed_bandwidth;
  Cycles latency_cycles;  // unloaded, and counted from the core, so the levels do not add
  Seconds fixed_latency;
  JoulesPerByte energy;
  IdleDensity<Bytes> idle = Watts{10e-3} / Bytes{0x1p20};  // as of dense, slow cells; on-chip levels only
  LevelArea area;
  NearCompute compute = {};

  bool on_chip() const { return kind != LevelKind::backing; }
  Bandwidth bandwidth(Hertz clock) const { return fixed_bandwidth + width * clock; }
  Seconds latency(Hertz clock) const { return fixed_latency + latency_cycles / clock; }
};

// What bounds the blocks on one core, and how the core reaches the shared levels.
struct Core {
  Count warp = 32;
  Count partitions = 4;
  Count threads = 0;
  Count blocks = 0;
  Count thread_registers = 255;
  Count register_granule = 256;
  Bytes smem_granule{128};
  Bytes smem_reserved;
  BytesPerCycle port;
  Bytes request;
  // Loads land in SMEM or in the L1 that shares its cells. One of the two is zero.
  double in_flight_share = 0.18;
  Bytes fixed_in_flight;
  bool async_copy = false;
  bool copy_engine = false;
  bool multicast = false;
  bool sequential = false;
};

struct MatrixUnit {
  FlopsPerCycle rate;              // for 16-bit operands
  EnumArray<DType, double> speed;  // multiples of `rate`; 0 where the unit lacks the format
  Count m = 0;
  Count n = 0;
  Count k = 0;  // for 16-bit operands
  bool reads_smem = false;
  double warp_share = 1;
  Bytes tensor_memory;
  bool paired = false;
  bool systolic = false;
  Cycles weight_load;
  JoulesPerFlop energy = FittedEnergies{}.matrix;
};

struct Hardware {
  std::string name;
  std::string architecture;
  std::string profile;
  std::string system;
  std::string source;
  Count cores = 0;
  Hertz clock;
  Core core;
  MatrixUnit matrix{};
  FlopsPerCycle vector_rate;
  JoulesPerFlop vector_energy = FittedEnergies{}.vector;
  FlopsPerCycle sfu_rate;
  std::vector<MemoryLevel> levels;  // from the registers outwards
  std::vector<std::string> removed_levels;
  MemoryTechnology memory_technology = MemoryTechnology::hbm3;
  Mesh mesh;
  Dies dies;
  Prices prices;
  Bandwidth link_bandwidth;
  Watts power_limit;
  IdlePower idle;
  FittedEnergies fitted;                    // what its energies already include
  std::vector<std::string> given_energies;  // keys that a user gave, which no profile moves
  AreaModel area;
  bool sram_scaling = true;
  Settings measured;  // keys of its profile, with the values that microbenchmarks found
  std::shared_ptr<const Hardware> as_loaded;  // before any --set; null if there was none
  std::vector<std::string> changes;           // keys that differ from the preset that this started as

  bool has_level(std::string_view level) const {
    return std::ranges::count(levels, level, &MemoryLevel::name) > 0;
  }
  const MemoryLevel& registers() const { return levels[0]; }
  const MemoryLevel& smem() const { return levels[1]; }
  std::span<const MemoryLevel> shared_levels() const { return std::span(levels).subspan(2); }
  // The first shared level that is no cache: DRAM, or a scratchpad on a chip that has none. Those after it
  // are tiers, which hold only what is placed in them.
  std::size_t main_level() const {
    std::size_t level = 2;
    while (levels[level].kind == LevelKind::cache) ++level;
    return level;
  }
  const MemoryLevel& main_memory() const { return levels[main_level()]; }
  // Also main memory's place among the shared levels.
  std::size_t caches() const { return main_level() - 2; }
  // Among the shared levels, the first that all the dies have in common.
  std::size_t level_across_dies() const { return levels[2].scope == Scope::group ? 1 : 0; }

  // The most that one core has asked for and not yet got.
  Bytes in_flight() const { return core.fixed_in_flight + smem().capacity * core.in_flight_share; }

  // Of cores that share the first shared level.
  Count groups() const { return std::min(levels[2].groups, cores); }

  bool on_matrix_unit(DType type) const { return matrix.speed[type] > 0; }
  // A core's rate for matrix products: FP32 falls back on the vector unit. Zero if it has no such arithmetic.
  FlopsPerCycle product_rate(DType type) const {
    return type == DType::fp32 && !on_matrix_unit(type) ? vector_rate : matrix.rate * matrix.speed[type];
  }
  JoulesPerFlop product_energy(DType type) const;
  FlopRate peak(DType type) const { return product_rate(type) * clock * as_double(cores); }
  // The intensity, in FLOPs per byte of main memory, above which products are bound by arithmetic.
  double ridge(DType type) const { return (peak(type) / main_memory().bandwidth(clock)).value; }
  DType default_dtype() const { return on_matrix_unit(DType::bf16) ? DType::bf16 : DType::fp16; }
};

}  // namespace tilesim
