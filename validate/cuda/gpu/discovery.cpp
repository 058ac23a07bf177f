#include "gpu/discovery.hpp"

#include <dlfcn.h>

#include "gpu/libraries.hpp"
#include "gpu/status.hpp"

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

// Whether the NVML function exists and succeeds.
template <class... Args>
bool call_nvml(void* library, const char* name, Args... args) {
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library, name));
  return function != nullptr && function(args...) == 0;
}

// NVML comes with the driver, not the toolkit, and containers may lack it. It stays loaded for NCCL.
void ask_nvml(Device& device) {
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr || !call_nvml(library, "nvmlInit_v2")) return;
  char version[80] = {};
  if (call_nvml(library, "nvmlSystemGetDriverVersion", &version[0], unsigned{sizeof version})) {
    device.driver = std::string(version) + " (" + device.driver + ")";
  }
  // NVML numbers devices in its own way, so the bus address identifies ours.
  char bus_id[32] = {};
  PROBE_CUDA(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, device.ordinal));
  void* handle = nullptr;
  unsigned milliwatts = 0;
  if (call_nvml(library, "nvmlDeviceGetHandleByPciBusId_v2", static_cast<const char*>(bus_id), &handle) &&
      call_nvml(library, "nvmlDeviceGetEnforcedPowerLimit", handle, &milliwatts)) {
    device.power_limit_w = milliwatts / 1000.0;
  }
  report_cleanup(call_nvml(library, "nvmlShutdown"), "nvmlShutdown");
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
  ask_nvml(device);

  const std::string cudnn = cudnn_version(), nccl = nccl_version();
  device.has_cudnn = !cudnn.empty();
  device.has_nccl = !nccl.empty();
  device.libraries = "CUDA " + cuda_version(runtime) + " + cuBLASLt " + cublaslt_version();
  if (device.has_cudnn) device.libraries += " + cuDNN " + cudnn;
  if (device.has_nccl) device.libraries += " + NCCL " + nccl;
  return device;
}

}  // namespace tilesim::probe
