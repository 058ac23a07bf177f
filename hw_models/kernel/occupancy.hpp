// How many blocks one core holds at a time.
#pragma once

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// What one block occupies.
struct Footprint {
  Count threads = 0;
  Count thread_registers = 0;
  Bytes smem;
  Bytes tensor_memory;
};

enum class OccupancyLimit { blocks, threads, registers, smem, tensor_memory, mapping };
constexpr auto names_of(OccupancyLimit /*unused*/) {
  return names("blocks", "threads", "registers", "smem", "tensor_memory", "mapping");
}

struct Occupancy {
  Count blocks = 0;  // 0 if even one does not fit
  OccupancyLimit limit = OccupancyLimit::blocks;
};

Occupancy occupancy(const Hardware& hardware, const Footprint& footprint);

// The figures of a core that bound occupancy.
struct CoreRoom {
  Bytes registers;
  Bytes smem;
  Bytes tensor_memory;
  Count threads = 0;
  Count blocks = 0;

  friend bool operator==(const CoreRoom&, const CoreRoom&) = default;
};

CoreRoom room_of(const Hardware& hardware);
Hardware with_room(Hardware hardware, const CoreRoom& room);

// The most SMEM that each of `blocks` resident blocks can ask for.
Bytes smem_budget(const Hardware& hardware, Count blocks);

// "needs 96 KiB of SMEM, and a core has 64 KiB"
std::string explain_misfit(const Hardware& hardware, const Footprint& footprint);

}  // namespace tilesim
