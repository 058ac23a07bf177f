// A device's energies are its own figures, which `hw show` prints. Those that a user has not given follow a
// profile's fit.
#pragma once

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Keeps this setting from any profile, if it is an energy and not a multiple of one.
void note_given_energy(Hardware& hardware, const std::string& key, std::string_view text);

// Takes the energies from the fit that they include to this one.
void adopt_energies(Hardware& hardware, const FittedEnergies& fitted);

// A narrower memory has fewer channels to keep awake. A faster one is taken to be a later generation, which
// idles at about the same power. `before` is main memory's bandwidth when the board's power was last known.
void follow_memory(Hardware& hardware, Bandwidth before);

}  // namespace tilesim
