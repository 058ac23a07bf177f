// Energy, and the clock that a power limit allows.
#pragma once

#include <functional>
#include <limits>

#include "hw_models/devices/device.hpp"
#include "support/small_vector.hpp"

namespace tilesim {

// Energy at the profile's reference voltage. Only what is spent on the chip falls with the core voltage.
struct Switching {
  Joules on_chip;
  Joules off_chip;
};

struct IdlePart {
  std::string_view name;
  Watts power;  // at the reference clock
};

// The chip's units and SRAMs, and last the board.
SmallVector<IdlePart, 12> idle_parts(const Hardware& hardware);

// How long the governor has had: the work is run `repeats` times in a row, or for `sustained` where that is
// known.
struct Duty {
  double repeats = std::numeric_limits<double>::infinity();
  Seconds sustained = {};
};

class PowerModel {
 public:
  explicit PowerModel(const Device& device);

  Watts idle(Hertz clock) const;
  // Over the reference clock's. On-chip energies go with its square.
  double voltage(Hertz clock) const;
  // Whether the limit has pushed the clock so low that the voltage no longer follows it. Time is then the
  // work's energy over the limit, whatever the chip's rates.
  bool starves(Hertz clock) const;

  // The highest clock at which work that takes `time_at(clock)` stays within the limit. With a `step`, it is
  // a whole number of those below the full clock. Throws InputError if the limit does not cover idling.
  Hertz governed_clock(Switching energy, Duty duty, const std::function<Seconds(Hertz)>& time_at,
                       Hertz step = {}) const;

 private:
  const Hardware& hardware_;
  const PowerProfile& profile_;
  Watts chip_idle_;
};

}  // namespace tilesim
