#include "hw_models/devices/process.hpp"

#include <cmath>

namespace tilesim {
namespace {

// SRAM has all but stopped shrinking, and interfaces shrink only by getting faster.
// docs/explanation/chip-costs.md has the source of each column.
constexpr std::array<Process, 9> kProcesses{{{2, 0.30, 0.57, 0.5, 0.34, 30000},
                                             {3, 0.35, 0.68, 0.5, 0.47, 20000},
                                             {4, 0.55, 0.71, 0.55, 0.62, 17000},
                                             {5, 0.58, 0.71, 0.55, 0.70, 17000},
                                             {6, 0.85, 1, 1, 0.95, 9300},
                                             {7, 1, 1, 1, 1, 9300},
                                             {8, 1.4, 1.5, 1, 1.4, 6000},
                                             {12, 2.2, 2.4, 1.6, 2.1, 4000},
                                             {16, 3, 2.7, 1.6, 2.6, 4000}}};

}  // namespace

double Process::sram_energy() const { return std::sqrt(logic_energy); }

// Between two known processes, and beyond the last, each figure follows a power of the nanometres.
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
  return {nanometres,
          at(&Process::logic),
          at(&Process::sram),
          at(&Process::interface),
          at(&Process::logic_energy),
          at(&Process::wafer_dollars)};
}

void scale_densities(Hardware& hardware, double logic, double sram, double interface) {
  AreaModel& area = hardware.area;
  for (auto* density : {&area.matrix, &area.format, &area.vector, &area.sfu}) *density *= logic;
  for (Area* part : {&area.core, &area.other}) *part *= logic;
  area.mesh *= logic;
  area.link *= interface;
  for (MemoryLevel& level : hardware.levels) {
    const double ports = level.on_chip() ? logic : interface;
    level.area.capacity *= sram;
    level.area.width *= ports;
    level.area.fixed_bandwidth *= ports;
  }
}

void follow_process(Hardware& hardware) {
  AreaModel& area = hardware.area;
  if (area.process == area.reference_process) return;
  const Process from = process_of(std::exchange(area.reference_process, area.process));
  const Process to = process_of(area.process);
  scale_densities(hardware, to.logic / from.logic, to.sram / from.sram, to.interface / from.interface);

  const double logic = to.logic_energy / from.logic_energy;
  const double sram = to.sram_energy() / from.sram_energy();
  hardware.matrix.energy *= logic;
  hardware.vector_energy *= logic;
  hardware.mesh.energy *= sram;
  IdlePower& idle = hardware.idle;
  idle = {idle.matrix * logic, idle.vector * logic, idle.core * logic, idle.board};
  for (MemoryLevel& level : hardware.levels) {
    if (!level.on_chip()) continue;
    level.energy *= sram;
    level.idle *= sram;
  }
}

}  // namespace tilesim
