#include "hw_models/kernel/occupancy.hpp"

#include <cmath>

#include "support/unit_text.hpp"

namespace tilesim {
namespace {

constexpr Bytes kRegister{4};

Count whole(double ratio) { return static_cast<Count>(ratio); }

}  // namespace

Occupancy occupancy(const Hardware& hardware, const Footprint& footprint) {
  const Core& core = hardware.core;
  Occupancy result{core.blocks, OccupancyLimit::blocks};
  const auto bound = [&](Count blocks, OccupancyLimit limit) {
    if (blocks < result.blocks) result = {blocks, limit};
  };

  const Count warps = ceil_div(footprint.threads, core.warp);
  bound(core.threads / core.warp / warps, OccupancyLimit::threads);

  // A warp's registers all lie in one partition, so each partition rounds down on its own.
  const Count warp_registers = round_up(footprint.thread_registers * core.warp, core.register_granule);
  const Count partition_registers = whole(hardware.registers().capacity / kRegister) / core.partitions;
  if (footprint.thread_registers > core.thread_registers) bound(0, OccupancyLimit::registers);
  if (warp_registers > 0) {
    bound(partition_registers / warp_registers * core.partitions / warps, OccupancyLimit::registers);
  }

  const Bytes smem = core.smem_granule * std::ceil((footprint.smem + core.smem_reserved) / core.smem_granule);
  if (smem) bound(whole(hardware.smem().capacity / smem), OccupancyLimit::smem);
  if (footprint.tensor_memory) {
    bound(whole(hardware.matrix.tensor_memory / footprint.tensor_memory), OccupancyLimit::tensor_memory);
  }
  return result;
}

CoreRoom room_of(const Hardware& hardware) {
  return {hardware.registers().capacity, hardware.smem().capacity, hardware.matrix.tensor_memory,
          hardware.core.threads, hardware.core.blocks};
}

Hardware with_room(Hardware hardware, const CoreRoom& room) {
  hardware.levels[0].capacity = room.registers;
  hardware.levels[1].capacity = room.smem;
  // Whether there is tensor memory at all decides which kernels run.
  if (hardware.matrix.tensor_memory && room.tensor_memory) hardware.matrix.tensor_memory = room.tensor_memory;
  hardware.core.threads = room.threads;
  hardware.core.blocks = room.blocks;
  return hardware;
}

Bytes smem_budget(const Hardware& hardware, Count blocks) {
  const Core& core = hardware.core;
  return core.smem_granule * std::floor(hardware.smem().capacity / as_double(blocks) / core.smem_granule) -
         core.smem_reserved;
}

std::string explain_misfit(const Hardware& hardware, const Footprint& footprint) {
  switch (occupancy(hardware, footprint).limit) {
    case OccupancyLimit::smem:
      return fmt::format("needs {} of SMEM, and smem.capacity is {}",
                         exact_text(footprint.smem + hardware.core.smem_reserved),
                         exact_text(hardware.smem().capacity));
    case OccupancyLimit::tensor_memory:
      return fmt::format("needs {} of accumulators, and matrix.tensor_memory is {}",
                         exact_text(footprint.tensor_memory), exact_text(hardware.matrix.tensor_memory));
    case OccupancyLimit::registers:
      return fmt::format(
          "needs {} registers for each of {} threads; core.thread_registers is {} and registers.capacity {}",
          footprint.thread_registers, footprint.threads, hardware.core.thread_registers,
          exact_text(hardware.registers().capacity));
    default:
      return fmt::format("needs {} threads, and core.threads is {}", footprint.threads,
                         hardware.core.threads);
  }
}

}  // namespace tilesim
