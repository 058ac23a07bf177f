// A pretend NVML, with made-up figures. It has two GPUs, of which the second has no energy counter.
#include <cstdio>
#include <string_view>

namespace {

constexpr int kInvalidArgument = 2, kNotSupported = 3, kNotFound = 6;
int gpus[2];

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int status) { return status == kNotSupported ? "Not Supported" : "Not Found"; }

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
  std::snprintf(version, length, "1.2.3");
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  if (!std::string_view(address).starts_with("0000:0")) return kNotFound;
  *device = &gpus[std::string_view(address) == "0000:01:00.0" ? 0 : 1];
  return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules) {
  *millijoules = 5'000'000'500;
  return device == &gpus[0] ? 0 : kNotSupported;
}

int nvmlDeviceGetClockInfo(void* /*device*/, int domain, unsigned* megahertz) {
  *megahertz = domain == 1 ? 1500 : 1;
  return 0;
}

int nvmlDeviceGetEnforcedPowerLimit(void* /*device*/, unsigned* milliwatts) {
  *milliwatts = 350'000;
  return 0;
}

int nvmlDeviceGetMaxPcieLinkGeneration(void* /*device*/, unsigned* generation) {
  *generation = 4;
  return 0;
}

int nvmlDeviceGetMaxPcieLinkWidth(void* /*device*/, unsigned* lanes) {
  *lanes = 16;
  return 0;
}

int nvmlDeviceGetNvLinkState(void* /*device*/, unsigned link, int* active) {
  *active = link % 3 == 0 ? 0 : 1;
  return link < 12 ? 0 : kInvalidArgument;
}
}
