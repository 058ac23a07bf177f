#include "hw_models/devices/area.hpp"

#include <cmath>

#include "hw_models/devices/process.hpp"

namespace tilesim {
namespace {

constexpr Bytes kMiB{0x1p20};
constexpr BytesPerCycle kWidth{1e3};
constexpr FlopsPerCycle kRate{1e3};
constexpr Bandwidth kBandwidth{1e12};

template <Dimension D>
void fill(Quantity<D>& density, Quantity<D> usual) {
  if (density.value < 0) density = usual;
}

void fill_level(MemoryLevel& level, const Process& process, MemoryTechnology technology) {
  LevelArea& area = level.area;
  if (!level.on_chip()) {
    fill(area.capacity, {});
    const MemoryPart part = part_of(technology);
    const bool stacked = part.stacked || level.name != "hbm";
    if (area.width.value < 0)
      area = {area.capacity, {}, stacked ? Area{46} * process.interface / kBandwidth : part.interface};
    return;
  }
  // A register file has many small banks, and a cache has tags and a crossbar to every core. A shared
  // scratchpad has neither: its banks are large, and lie beside the cores.
  const bool registers = level.name == "registers";
  const bool dense = level.kind == LevelKind::scratchpad && level.scope == Scope::device;
  fill(area.capacity, Area{registers ? 3.6 : dense ? 0.9 : 2.4} * process.sram / kMiB);
  fill(area.width, Area{registers ? 0.15 : level.kind == LevelKind::cache ? 8 : 2} * process.logic / kWidth);
}

// How wide each format's operands are together, over the 16-bit ones'.
double format_widths(const MatrixUnit& matrix) {
  double sum = 0;
  for (const DType type : kArithmeticTypes) sum += matrix.speed[type] * as_double(bits_of(type)) / 16;
  return sum;
}

}  // namespace

std::vector<AreaPart> area_parts(const Hardware& hardware) {
  const AreaModel& area = hardware.area;
  const double cores = as_double(hardware.cores);
  std::vector<AreaPart> parts{
      {"matrix", area.matrix * hardware.matrix.rate * cores},
      {"formats", area.format * hardware.matrix.rate * (format_widths(hardware.matrix) * cores)},
      {"vector", area.vector * hardware.vector_rate * cores},
      {"sfu", area.sfu * hardware.sfu_rate * cores},
      {"core", area.core * cores}};
  for (const MemoryLevel& level : hardware.levels) {
    const double copies = level.scope == Scope::core ? cores : 1;
    // Tensor memory and a core's port are built as its SMEM is.
    const bool smem = level.name == "smem";
    const Bytes capacity = level.capacity + (smem ? hardware.matrix.tensor_memory : Bytes{});
    const Bandwidth bandwidth =
        level.bandwidth(hardware.clock) + (smem ? hardware.core.port * hardware.clock : Bandwidth{});
    if (level.on_chip() || level.area.capacity)
      parts.push_back({level.name + ".capacity", level.area.capacity * capacity * copies});
    // A mesh takes the place of the first cache's crossbar, and leaves its banks' ports.
    const bool meshed =
        hardware.mesh.link && &level == hardware.shared_levels().data() && level.kind == LevelKind::cache;
    parts.push_back({level.name + ".bandwidth", (level.area.width * (bandwidth / hardware.clock) +
                                                 level.area.fixed_bandwidth * bandwidth) *
                                                    (meshed ? 0.25 : copies)});
    // Units in a DRAM are on its own dies.
    if (level.compute.rate && level.on_chip())
      parts.push_back({level.name + ".compute", area.vector * (level.compute.rate / hardware.clock)});
  }
  if (hardware.mesh.link) parts.push_back({"mesh", area.mesh * hardware.mesh.link * cores});
  // Links of a few millimetres need far smaller drivers than those that leave the package.
  constexpr double kShortReach = 0.05;
  if (const Dies& dies = hardware.dies; dies.bandwidth)
    parts.push_back({"dies", area.link * dies.bandwidth * (kShortReach * as_double(dies.count))});
  parts.push_back({"link", area.link * hardware.link_bandwidth});
  parts.push_back({"other", area.other});
  return parts;
}

Area area_of(const Hardware& hardware) {
  Area total;
  for (const AreaPart& part : area_parts(hardware)) total += part.area;
  return total;
}

void fill_in_densities(Hardware& hardware) {
  AreaModel& area = hardware.area;
  const Process process = process_of(area.process);
  // A density that a file gives for the matrix unit alone is that of the whole unit.
  fill(area.format, Area{area.matrix.value < 0 ? 0.06 : 0} * process.logic / kRate);
  fill(area.matrix, Area{0.26} * process.logic / kRate);
  fill(area.mesh, Area{4} * process.logic / kWidth);
  fill(area.vector, Area{6} * process.logic / kRate);
  fill(area.sfu, Area{8} * process.logic / kRate);
  fill(area.link, Area{76} * process.interface / kBandwidth);
  fill(area.core, Area{0.8} * process.logic);
  fill(area.other, Area{80} * process.logic);
  for (MemoryLevel& level : hardware.levels) {
    if (level.capacity) fill_level(level, process, hardware.memory_technology);
  }
}

double anchor_area(Hardware& hardware, Area die) {
  constexpr double kFixedShare = 0.1;
  constexpr double kLeastCoreShare = 0.05;
  AreaModel& area = hardware.area;
  area.core = area.other = {};
  const double room = die * (1 - kFixedShare - kLeastCoreShare) / area_of(hardware);
  if (room < 1) scale_densities(hardware, room, room, room);
  area.other = die * kFixedShare;
  area.core = (die - area_of(hardware)) / as_double(hardware.cores);
  return std::min(room, 1.0);
}

}  // namespace tilesim
