// Two small kernels that timing needs.
#pragma once

#include "kernels/kernels.hpp"

namespace tilesim::probe {

// In host memory that the device can reach.
struct GateFlags {
  int open, timed_out;
};

// Holds the stream until the gate is open. It gives up after two seconds, so it can never hang the GPU.
void launch_gate(volatile GateFlags* flags, Stream stream);

struct ClockStamp {
  int64_t cycles, nanoseconds;
};

// Each SM has its own cycle counter, so each that gets a block writes the slot of its own number.
inline constexpr int kStampSlots = 256;
void launch_stamp(ClockStamp* slots, int blocks, Stream stream);

}  // namespace tilesim::probe
