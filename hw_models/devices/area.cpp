#include "hw_models/devices/area.hpp"

#include <cmath>

namespace tilesim {
namespace {

constexpr Bytes kMiB{0x1p20};
constexpr BytesPerCycle kWidth{1e3};
constexpr FlopsPerCycle kRate{1e3};
constexpr Bandwidth kBandwidth{1e12};

// Area against 7 nm. SRAM has all but stopped shrinking, and interfaces shrink only by getting faster.
struct Process {
  double nanometres, logic, sram, interface;
};

constexpr std::array<Process, 8> kProcesses{{{3, 0.35, 0.68, 0.5},
                                             {4, 0.55, 0.71, 0.55},
                                             {5, 0.58, 0.71, 0.55},
                                             {6, 0.85, 1, 1},
                                             {7, 1, 1, 1},
                                             {8, 1.4, 1.5, 1},
                                             {12, 2.2, 2.4, 1.6},
                                             {16, 3, 2.7, 1.6}}};

// Between two known processes, and beyond the last, area follows a power of the nanometres.
Process process_of(double nanometres) {
  const auto* above = std::ranges::lower_bound(kProcesses, nanometres, {}, &Process::nanometres);
  if (above != kProcesses.end() && above->nanometres == nanometres) return *above;
  above = std::clamp(above, kProcesses.begin() + 1, kProcesses.end() - 1);
  const Process& below = above[-1];
  const double share =
      std::log(nanometres / below.nanometres) / std::log(above->nanometres / below.nanometres);
  const auto at = [&](double Process::*kind) {
    return below.*kind * std::pow(above->*kind / below.*kind, share);
  };
  return {nanometres, at(&Process::logic), at(&Process::sram), at(&Process::interface)};
}

template <Dimension D>
void fill(Quantity<D>& density, Quantity<D> usual) {
  if (density.value < 0) density = usual;
}

void fill_level(MemoryLevel& level, const Process& process) {
  LevelArea& area = level.area;
  if (!level.on_chip()) {
    fill(area.capacity, {});
    if (area.width.value < 0) area = {area.capacity, {}, Area{46} * process.interface / kBandwidth};
    return;
  }
  // A register file has many small banks, and a shared level has a crossbar to every core.
  const bool registers = level.name == "registers";
  fill(area.capacity, Area{registers ? 3.6 : 2.4} * process.sram / kMiB);
  fill(area.width, Area{registers ? 0.15 : level.scope == Scope::core ? 2 : 8} * process.logic / kWidth);
}

void scale_densities(Hardware& hardware, const Process& factor) {
  AreaModel& area = hardware.area;
  for (auto* density : {&area.matrix, &area.vector, &area.sfu}) *density *= factor.logic;
  for (Area* part : {&area.core, &area.other}) *part *= factor.logic;
  area.link *= factor.interface;
  for (MemoryLevel& level : hardware.levels) {
    const double ports = level.on_chip() ? factor.logic : factor.interface;
    level.area.capacity *= factor.sram;
    level.area.width *= ports;
    level.area.fixed_bandwidth *= ports;
  }
}

}  // namespace

std::vector<AreaPart> area_parts(const Hardware& hardware) {
  const AreaModel& area = hardware.area;
  const double cores = as_double(hardware.cores);
  std::vector<AreaPart> parts{{"matrix", area.matrix * hardware.matrix.rate * cores},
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
    parts.push_back({level.name + ".bandwidth", (level.area.width * (bandwidth / hardware.clock) +
                                                 level.area.fixed_bandwidth * bandwidth) *
                                                    copies});
  }
  parts.push_back({"link", area.link * hardware.link_bandwidth});
  parts.push_back({"other", area.other});
  return parts;
}

Area area_of(const Hardware& hardware) {
  Area total;
  for (const AreaPart& part : area_parts(hardware)) total += part.area;
  return total;
}

void fill_in_densities(Hardware& hardware, double nanometres) {
  const Process process = process_of(nanometres);
  AreaModel& area = hardware.area;
  fill(area.matrix, Area{0.5} * process.logic / kRate);
  fill(area.vector, Area{6} * process.logic / kRate);
  fill(area.sfu, Area{8} * process.logic / kRate);
  fill(area.link, Area{76} * process.interface / kBandwidth);
  fill(area.core, Area{0.8} * process.logic);
  fill(area.other, Area{80} * process.logic);
  for (MemoryLevel& level : hardware.levels) {
    if (level.capacity) fill_level(level, process);
  }
}

void change_process(Hardware& hardware, double from, double to) {
  const Process old = process_of(from);
  const Process next = process_of(to);
  scale_densities(hardware,
                  {to, next.logic / old.logic, next.sram / old.sram, next.interface / old.interface});
}

double anchor_area(Hardware& hardware, Area die) {
  constexpr double kFixedShare = 0.1;
  constexpr double kLeastCoreShare = 0.05;
  AreaModel& area = hardware.area;
  area.core = area.other = {};
  const double room = die * (1 - kFixedShare - kLeastCoreShare) / area_of(hardware);
  if (room < 1) scale_densities(hardware, {0, room, room, room});
  area.other = die * kFixedShare;
  area.core = (die - area_of(hardware)) / as_double(hardware.cores);
  return std::min(room, 1.0);
}

}  // namespace tilesim
