// What a manufacturing process does to area, energy and price.
#pragma once

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Areas and energies are against 7 nm.
struct Process {
  double nanometres;
  double logic;
  double sram;
  double interface;
  double logic_energy;
  double wafer_dollars;

  // Bit lines and wires gain less than gates do.
  double sram_energy() const;
};

Process process_of(double nanometres);

// Multiplies each density by the factor for its kind.
void scale_densities(Hardware& hardware, double logic, double sram, double interface);

// Takes every density, on-chip energy and idle power from `area.reference_process` to `area.process`.
void follow_process(Hardware& hardware);

}  // namespace tilesim
