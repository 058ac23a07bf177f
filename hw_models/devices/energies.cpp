#include "hw_models/devices/energies.hpp"

#include <utility>

#include "hw_models/devices/power.hpp"

namespace tilesim {
namespace {

void scale_idle(Hardware& hardware, Watts total) {
  Watts present;
  for (const IdlePart& part : idle_parts(hardware)) present += part.power;
  if (!present) hardware.idle.board = present = total;
  const double factor = total / present;
  IdlePower& idle = hardware.idle;
  idle = {idle.matrix * factor, idle.vector * factor, idle.core * factor, idle.board * factor};
  for (MemoryLevel& level : hardware.levels) level.idle *= factor;
}

}  // namespace

void note_given_energy(Hardware& hardware, const std::string& key, std::string_view text) {
  if (key.ends_with(".energy") && !parse_scale(text)) hardware.given_energies.push_back(key);
}

void adopt_energies(Hardware& hardware, const FittedEnergies& fitted) {
  const FittedEnergies before = std::exchange(hardware.fitted, fitted);
  const auto follow = [&](const std::string& part, auto& energy, double factor) {
    if (std::ranges::count(hardware.given_energies, part + ".energy") == 0) energy *= factor;
  };
  follow("matrix", hardware.matrix.energy, fitted.matrix / before.matrix);
  follow("vector", hardware.vector_energy, fitted.vector / before.vector);
  for (MemoryLevel& level : hardware.levels)
    follow(level.name, level.energy, level.on_chip() ? fitted.sram / before.sram : fitted.dram / before.dram);
  if (fitted.idle_per_core && fitted.idle_per_core != before.idle_per_core)
    scale_idle(hardware, fitted.idle_per_core * as_double(hardware.cores));
}

void follow_memory(Hardware& hardware, Bandwidth before) {
  // The two A100 cards idle at 20 and 22 W for each TB/s, apart from their chip.
  constexpr auto kUsual = Watts{20} / Bandwidth{1e12};
  // With no DRAM, the links are what is left on the board.
  const MemoryLevel& memory = hardware.main_memory();
  const Bandwidth bandwidth = memory.on_chip() ? hardware.link_bandwidth : memory.bandwidth(hardware.clock);
  Watts& board = hardware.idle.board;
  if (board < Watts{}) {
    board = kUsual * bandwidth;
  } else if (before) {
    board *= std::min(1.0, bandwidth / before);
  }
}

}  // namespace tilesim
