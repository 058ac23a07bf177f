// Energy, and the clock that a power limit allows.
#pragma once

#include <functional>

#include "hw_models/devices/device.hpp"

namespace tilesim {

// Energy at the profile's reference voltage. Only what is spent on the chip falls with the core voltage.
struct Switching {
  Joules on_chip;
  Joules off_chip;
};

class PowerModel {
 public:
  explicit PowerModel(const Device& device);

  Joules products(Flops work, DType type) const;
  Joules vector(Flops work) const { return work * profile_.vector_energy; }
  Joules traffic(const MemoryLevel& level, Bytes bytes) const {
    return bytes * level.energy * profile_.memory_energy;
  }
  Watts idle() const { return profile_.idle_per_core * as_double(hardware_.cores); }
  // What on-chip energies are multiplied by at this clock: the square of the relative voltage.
  double voltage_factor(Hertz clock) const;

  // The highest clock at which work that takes `time_at(clock)` stays within the limit, when it is run
  // `repeats` times in a row, or for `sustained` if that is longer. Endless work gives the sustained clock.
  Hertz governed_clock(Switching energy, double repeats, Seconds sustained,
                       const std::function<Seconds(Hertz)>& time_at) const;

 private:
  const Hardware& hardware_;
  const PowerProfile& profile_;
};

}  // namespace tilesim
