#include "gpu/discovery.hpp"

#include "gpu/libraries.hpp"
#include "gpu/status.hpp"
#include "host/nvml.hpp"

namespace tilesim::probe {
namespace {

std::string cuda_version(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  PROBE_CUDA(cudaDeviceGetAttribute(&value, which, ordinal));
  return value;
}

int count_devices(int driver) {
  if (driver == 0) throw std::runtime_error("no GPU: the NVIDIA driver is not installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error("no GPU: the driver supports CUDA " + cuda_version(driver) +
                             ", and the probe was built with " + cuda_version(CUDART_VERSION));
  }
  if (status != cudaSuccess) throw std::runtime_error(std::string("no GPU: ") + cudaGetErrorString(status));
  if (count == 0) throw std::runtime_error("no GPU: the driver shows none");
  return count;
}

}  // namespace

Device open_device(int ordinal) {
  int driver = 0, runtime = 0;
  PROBE_CUDA(cudaDriverGetVersion(&driver));
  Device device;
  device.ordinal = ordinal;
  device.devices_visible = count_devices(driver);
  if (ordinal >= device.devices_visible) {
    throw BadInput("--device is " + std::to_string(ordinal) + "; the last GPU is " +
                   std::to_string(device.devices_visible - 1));
  }
  PROBE_CUDA(cudaSetDevice(ordinal));
  PROBE_CUDA(cudaRuntimeGetVersion(&runtime));
  cudaDeviceProp properties{};
  PROBE_CUDA(cudaGetDeviceProperties(&properties, ordinal));
  device.name = properties.name;
  device.capability = 10 * properties.major + properties.minor;
  device.cores = properties.multiProcessorCount;
  device.smem_bytes = static_cast<int64_t>(properties.sharedMemPerMultiprocessor);
  device.l2_bytes = properties.l2CacheSize;
  device.memory_bytes = static_cast<int64_t>(properties.totalGlobalMem);
  device.memory_bus_bits = properties.memoryBusWidth;
  // CUDA 13 has the clocks, in kHz, only as attributes.
  device.clock_mhz = attribute(cudaDevAttrClockRate, ordinal) / 1000.0;
  device.memory_clock_mhz = attribute(cudaDevAttrMemoryClockRate, ordinal) / 1000.0;
  device.driver = "CUDA " + cuda_version(driver);
  char address[32] = {};
  PROBE_CUDA(cudaDeviceGetPCIBusId(address, sizeof address, ordinal));
  device.pci_address = address;
  Nvml(device.pci_address).describe(device);

  const std::string nccl = nccl_version();
  device.cudnn_version = cudnn_version();
  device.has_nccl = !nccl.empty();
  device.libraries = "CUDA " + cuda_version(runtime) + " + cuBLASLt " + cublaslt_version();
  if (device.cudnn_version > 0) device.libraries += " + cuDNN " + dotted_version(device.cudnn_version);
  if (device.has_nccl) device.libraries += " + NCCL " + nccl;
  return device;
}

}  // namespace tilesim::probe
