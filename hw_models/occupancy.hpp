// How many blocks one core holds at a time.
#pragma once

#include "hw_models/hardware.hpp"

namespace tilesim {

// What one block occupies.
struct Footprint {
  Count threads = 0;
  Count thread_registers = 0;
  Bytes smem;
  Bytes tensor_memory;
};

enum class OccupancyLimit { blocks, threads, registers, smem, tensor_memory };
constexpr auto names_of(OccupancyLimit /*unused*/) {
  return names("blocks", "threads", "registers", "smem", "tensor_memory");
}

struct Occupancy {
  Count blocks = 0;  // 0 if even one does not fit
  OccupancyLimit limit = OccupancyLimit::blocks;
};

Occupancy occupancy(const Hardware& hardware, const Footprint& footprint);

// The most SMEM that each of `blocks` resident blocks can ask for.
Bytes smem_budget(const Hardware& hardware, Count blocks);

// "needs 96 KiB of SMEM, and a core has 64 KiB"
std::string explain_misfit(const Hardware& hardware, const Footprint& footprint);

}  // namespace tilesim
