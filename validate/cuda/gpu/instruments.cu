#include "gpu/instruments.hpp"
#include "kernels/seam.cuh"

namespace tilesim::probe {
namespace {

constexpr int64_t kGatePatienceNs = 2'000'000'000;

__device__ int64_t global_nanoseconds() {
  int64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
  return time;
}

__global__ void gate_kernel(volatile GateFlags* flags) {
  const int64_t start = global_nanoseconds();
  while (flags->open == 0) {
    if (global_nanoseconds() - start > kGatePatienceNs) {
      flags->timed_out = 1;
      return;
    }
  }
}

__global__ void stamp_kernel(ClockStamp* slots) {
  // Before Hopper the timer ticks about once a microsecond. Stamping on a tick takes that error away.
  const int64_t before = global_nanoseconds();
  int64_t now = before;
  for (int spin = 0; spin < 10'000 && now == before; ++spin) now = global_nanoseconds();
  const int64_t cycles = clock64();
  unsigned core;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(core));
  // Two blocks on one SM could otherwise each write half of the slot.
  if (core < kStampSlots &&
      atomicCAS(reinterpret_cast<unsigned long long*>(&slots[core].nanoseconds), 0, now) == 0) {
    slots[core].cycles = cycles;
  }
}

}  // namespace

void launch_gate(volatile GateFlags* flags, Stream stream) { launch(gate_kernel, 1, 1, 0, stream, flags); }

void launch_stamp(ClockStamp* slots, int blocks, Stream stream) {
  launch(stamp_kernel, blocks, 1, 0, stream, slots);
}

}  // namespace tilesim::probe
