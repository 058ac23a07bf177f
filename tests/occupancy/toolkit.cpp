// Occupancy against the CUDA Toolkit's own calculator, which is a header and needs no GPU.
#include <cuda_occupancy.h>

#include <random>

#include "catch.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/kernel/occupancy.hpp"

using namespace tilesim;

namespace {

struct Part {
  const char* preset;
  int major, minor, threads, smem_kib;
};

// From the CUDA programming guide's table of compute capabilities.
constexpr Part kParts[] = {
    {"v100", 7, 0, 2048, 96},   {"t4", 7, 5, 1024, 64},     {"a100", 8, 0, 2048, 164},
    {"a10", 8, 6, 1536, 100},   {"l40s", 8, 9, 1536, 100},  {"h100", 9, 0, 2048, 228},
    {"b200", 10, 0, 2048, 228}, {"b300", 10, 3, 2048, 228}, {"rtx-pro-6000", 12, 0, 1536, 100}};

cudaOccDeviceProp properties_of(const Part& part) {
  cudaOccDeviceProp device;
  device.computeMajor = part.major;
  device.computeMinor = part.minor;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = part.threads;
  device.regsPerBlock = device.regsPerMultiprocessor = 64 * 1024;
  device.warpSize = 32;
  device.numSms = 1;
  device.sharedMemPerBlock = 48 * 1024;
  device.sharedMemPerMultiprocessor = static_cast<std::size_t>(part.smem_kib) * 1024;
  device.reservedSharedMemPerBlock = part.major >= 8 ? 1024 : 0;
  device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
  return device;
}

}  // namespace

TEST_CASE("random kernels get as many blocks a core as the toolkit gives them") {
  std::mt19937 random(1);
  for (const Part& part : kParts) {
    const Hardware hardware = load_hardware(part.preset);
    const cudaOccDeviceProp device = properties_of(part);
    const cudaOccDeviceState state;
    for (int trial = 0; trial < 3000; ++trial) {
      // Each figure is drawn at a random scale, so that every limit gets its turn.
      const auto up_to = [&](std::size_t most, unsigned halvings) {
        const std::size_t scale = most >> (random() % halvings);
        return static_cast<int>(1 + random() % scale);
      };
      const int threads = up_to(1024, 5);
      const int smem = up_to(device.sharedMemPerMultiprocessor + 4096, 10) - 1;
      cudaOccFuncAttributes kernel;
      kernel.maxThreadsPerBlock = 1024;
      kernel.numRegs = up_to(255, 3);
      kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
      kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
      CAPTURE(part.preset, threads, kernel.numRegs, smem);
      cudaOccResult expected{};
      const cudaOccError status = cudaOccMaxActiveBlocksPerMultiprocessor(
          &expected, &device, &kernel, &state, threads, static_cast<std::size_t>(smem));
      if (status == CUDA_OCC_ERROR_UNKNOWN_DEVICE && part.major > 9) {
        WARN(part.preset << " is skipped: this toolkit is too old to know it");
        break;
      }
      REQUIRE(status == CUDA_OCC_SUCCESS);
      REQUIRE(occupancy(hardware, {threads, kernel.numRegs, Bytes{as_double(smem)}}).blocks ==
              expected.activeBlocksPerMultiprocessor);
    }
  }
}
