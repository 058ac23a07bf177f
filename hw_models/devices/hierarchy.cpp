#include "hw_models/devices/hierarchy.hpp"

#include <utility>

namespace tilesim {
namespace {

// What lay in front of a removed level leads to what lay behind it.
void remove_levels(Hardware& hardware) {
  for (const MemoryLevel& gone : hardware.levels) {
    if (gone.kind != LevelKind::none) continue;
    if (gone.name == "registers" || gone.name == "smem")
      throw InputError("{}.kind: every core has this level; make it small instead", gone.name);
    hardware.removed_levels.push_back(gone.name);
    for (MemoryLevel& level : hardware.levels) {
      if (level.parent == gone.name) level.parent = gone.parent;
    }
  }
  std::erase_if(hardware.levels, [](const MemoryLevel& level) { return level.kind == LevelKind::none; });
}

void order_levels(Hardware& hardware) {
  std::vector<MemoryLevel> unplaced = std::exchange(hardware.levels, {});
  for (std::string name = "registers"; !name.empty(); name = hardware.levels.back().parent) {
    const auto level = std::ranges::find(unplaced, name, &MemoryLevel::name);
    if (level == unplaced.end()) {
      if (hardware.levels.empty())
        throw InputError("lacks 'architecture', or else a level named 'registers'");
      const bool cycle = hardware.has_level(name);
      throw InputError("{}.parent: '{}' {}", hardware.levels.back().name, name,
                       cycle ? "closes a cycle" : "is not a memory level");
    }
    hardware.levels.push_back(*level);
    unplaced.erase(level);
  }
  if (!unplaced.empty()) throw InputError("level '{}' is no other level's parent", unplaced.front().name);
}

// Its place among the levels.
std::size_t find_main_memory(const Hardware& hardware) {
  const auto& levels = hardware.levels;
  if (levels.size() < 3 || levels[1].name != "smem")
    throw InputError("the levels must run from 'registers' through 'smem' and any caches to 'hbm'");
  const auto shared = hardware.shared_levels();
  if (hardware.has_level("hbm"))
    return 2 +
           static_cast<std::size_t>(std::ranges::find(shared, "hbm", &MemoryLevel::name) - shared.begin());
  const auto store = std::ranges::find(shared, LevelKind::scratchpad, &MemoryLevel::kind);
  if (store != shared.end()) return 2 + static_cast<std::size_t>(store - shared.begin());
  throw InputError(
      "the levels must run from 'registers' through 'smem' and any caches to 'hbm'; with no 'hbm', write "
      "{}.kind = \"scratchpad\" for the SRAM that holds the tensors",
      levels.back().name);
}

void check_levels(const Hardware& hardware) {
  const auto& levels = hardware.levels;
  const std::size_t main = find_main_memory(hardware);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const bool scratchpad = i < 2 || (i == main && levels[i].name != "hbm");
    const LevelKind kind = scratchpad  ? LevelKind::scratchpad
                           : i >= main ? LevelKind::backing
                                       : LevelKind::cache;
    const bool grouped = i == 2 && i < main && levels[i].scope == Scope::group;
    const Scope scope = i < 2 ? Scope::core : grouped ? Scope::group : Scope::device;
    if (levels[i].kind != kind || levels[i].scope != scope) {
      throw InputError("{}: a level in this place must have kind '{}' and scope '{}'{}", levels[i].name,
                       name_of(kind), name_of(scope),
                       i >= 2 && levels[i].kind == LevelKind::scratchpad && !scratchpad
                           ? "; for a chip with no DRAM, write hbm.kind = \"none\""
                           : "");
    }
    if (levels[i].groups > 1 && !grouped)
      throw InputError("{}.groups: needs scope 'group', which only the first cache can have", levels[i].name);
    if (!levels[i].capacity) throw InputError("lacks '{}.capacity'", levels[i].name);
    if (!levels[i].bandwidth(hardware.clock))
      throw InputError("{}.bandwidth: must be above 0", levels[i].name);
  }
}

void check_compute(const Hardware& hardware) {
  const MemoryLevel* computing = nullptr;
  for (const MemoryLevel& level : hardware.levels) {
    const NearCompute& compute = level.compute;
    if (compute == NearCompute{}) continue;
    if (!compute.rate)
      throw InputError("{0}.compute: does nothing without {0}.compute.rate, such as \"20 TFLOP/s\"",
                       level.name);
    if (level.kind == LevelKind::cache || level.scope != Scope::device) {
      throw InputError(
          "{}.compute.rate: only a level that holds whole tensors can compute on them; put it on {}",
          level.name, hardware.main_memory().name);
    }
    if (!compute.bandwidth) {
      throw InputError("{0}.compute.rate: needs {0}.compute.bandwidth, at which its units read the banks",
                       level.name);
    }
    if (computing != nullptr)
      throw InputError("{}.compute.rate: {} computes already, and only one level can", level.name,
                       computing->name);
    computing = &level;
  }
}

void check_mesh(const Hardware& hardware) {
  const Mesh& mesh = hardware.mesh;
  if (!mesh.link) {
    // A process changes the energy of any mesh, whether there is one or not.
    if (mesh.columns > 0 || mesh.hop != Mesh{}.hop)
      throw InputError("{}: does nothing without mesh.link, such as \"64 B/clk\"",
                       mesh.columns > 0 ? "mesh.columns" : "mesh.hop");
    return;
  }
  if (hardware.cores == 1)
    throw InputError("mesh.link: one core has no mesh; give more cores, or change core.port");
  if (hardware.groups() > 1) {
    throw InputError(
        "mesh.link: a mesh joins all the cores to one level, so write {0}.scope = \"device\" and {0}.groups "
        "= 1",
        hardware.shared_levels().front().name);
  }
  if (mesh.columns > hardware.cores)
    throw InputError("mesh.columns: {} are more than the {} cores; write 0 for a square", mesh.columns,
                     hardware.cores);
}

void check_dies(const Hardware& hardware) {
  const Dies& dies = hardware.dies;
  if (dies.count == 1 && dies != Dies{})
    throw InputError("dies.count: one die has no links to others; write 2 or more");
  if (dies.count > hardware.cores)
    throw InputError("dies.count: {} are more than the {} cores; each needs one", dies.count, hardware.cores);
  if (dies.affinity > 0 && !dies.bandwidth && !dies.latency && !dies.energy)
    throw InputError(
        "dies.affinity: does nothing while crossing is free; give dies.bandwidth or dies.latency");
}

void check_required(const Hardware& hardware) {
  const std::pair<const char*, bool> required[] = {
      {"cores", hardware.cores > 0},
      {"clock", bool(hardware.clock)},
      {"profile", !hardware.profile.empty()},
      {"core.threads", hardware.core.threads > 0},
      {"core.blocks", hardware.core.blocks > 0},
      {"core.port", bool(hardware.core.port)},
      {"matrix.rate", bool(hardware.matrix.rate)},
      {"matrix.m", hardware.matrix.m > 0},
      {"matrix.n", hardware.matrix.n > 0},
      {"matrix.k", hardware.matrix.k > 0},
      {"vector.rate", bool(hardware.vector_rate)},
      {"sfu.rate", bool(hardware.sfu_rate)},
      {"power.limit", bool(hardware.power_limit)},
  };
  for (const auto& [key, present] : required) {
    if (!present) throw InputError("lacks '{}'", key);
  }
  if (hardware.matrix.systolic && !hardware.core.sequential)
    throw InputError("matrix.systolic: needs core.sequential, because one program feeds the arrays");
}

// On-chip figures follow the clock and off-chip ones do not, however they were typed.
void attach_to_clock(MemoryLevel& level, Hertz clock) {
  if (level.on_chip()) {
    level.width += std::exchange(level.fixed_bandwidth, {}) / clock;
    level.latency_cycles += std::exchange(level.fixed_latency, {}) * clock;
  } else {
    level.fixed_bandwidth += std::exchange(level.width, {}) * clock;
    level.fixed_latency += std::exchange(level.latency_cycles, {}) / clock;
  }
}

}  // namespace

// Any table with a `kind` is a memory level.
void declare_levels(Hardware& hardware, const Document& document) {
  for (const Entry& entry : document.entries) {
    if (!entry.key.ends_with(".kind")) continue;
    const std::string name = entry.key.substr(0, entry.key.rfind('.'));
    if (hardware.has_level(name)) continue;
    // Such a level's keys would be taken for another part's, and its time for another's in `bound`.
    const auto taken =
        names("", "area", "core", "cost", "dies", "in_memory", "mesh", "latency", "launch", "link", "map",
              "matrix", "model", "in_flight", "pipeline", "port", "power", "sfu", "sram", "vector");
    if (std::ranges::count(taken, name) > 0 || name.find('.') != std::string::npos)
      throw InputError("{}: '{}' cannot be the name of a memory level", document.place(entry), name);
    if (hardware.levels.size() == 2 + kMaxSharedLevels) {
      throw InputError("{}: has more than {} caches and tiers besides 'hbm'", document.place(entry),
                       kMaxSharedLevels - 1);
    }
    hardware.levels.push_back({.name = name});
  }
}

void settle(Hardware& hardware) {
  remove_levels(hardware);
  order_levels(hardware);
  check_required(hardware);
  check_levels(hardware);
  check_compute(hardware);
  check_mesh(hardware);
  check_dies(hardware);
  for (MemoryLevel& level : hardware.levels) attach_to_clock(level, hardware.clock);
}

}  // namespace tilesim
