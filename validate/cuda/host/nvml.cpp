#include "host/nvml.hpp"

#include <dlfcn.h>

namespace tilesim::probe {
namespace {

// From nvml.h, which not every toolkit has.
constexpr int kSuccess = 0, kFunctionNotFound = 13, kSmClock = 1, kEnabled = 1;
constexpr unsigned kMostLinks = 36;
constexpr auto kEnergy = "nvmlDeviceGetTotalEnergyConsumption";

}  // namespace

template <class... Args>
int Nvml::call(const char* name, Args... args) const {
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
  return function == nullptr ? kFunctionNotFound : function(args...);
}

template <class Value, class... Args>
std::optional<Value> Nvml::ask(const char* name, Args... args) const {
  Value value{};
  if (handle_ == nullptr || call(name, handle_, args..., &value) != kSuccess) return std::nullopt;
  return value;
}

// The library stays loaded, since NCCL uses it too.
Nvml::Nvml(const std::string& pci_address, const char* library) : library_(dlopen(library, RTLD_NOW)) {
  if (library_ == nullptr) {
    obstacle_ = std::string("NVML cannot be loaded: ") + dlerror();
    return;
  }
  const auto succeeds = [&](const char* failure, int status) {
    if (status == kSuccess) return true;
    const auto words = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "nvmlErrorString"));
    obstacle_ = failure + (words == nullptr ? std::to_string(status) : words(status));
    return false;
  };
  unsigned long long millijoules = 0;
  started_ = succeeds("NVML does not start: ", call("nvmlInit_v2"));
  if (started_ && succeeds("NVML does not find this GPU: ",
                           call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &handle_))) {
    succeeds("NVML has no energy counter for this GPU: ", call(kEnergy, handle_, &millijoules));
  }
}

Nvml::~Nvml() {
  if (started_) call("nvmlShutdown");
}

void Nvml::describe(Device& device) const {
  char version[80] = {};
  if (started_ && call("nvmlSystemGetDriverVersion", &version[0], unsigned{sizeof version}) == kSuccess)
    device.driver = std::string(version) + " (" + device.driver + ")";
  if (const auto milliwatts = ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit"))
    device.power_limit_w = *milliwatts / 1000.0;
  device.pcie_generation = ask<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration").value_or(0);
  device.pcie_lanes = ask<unsigned>("nvmlDeviceGetMaxPcieLinkWidth").value_or(0);
  for (unsigned link = 0; link < kMostLinks; ++link) {
    if (ask<int>("nvmlDeviceGetNvLinkState", link) == kEnabled) ++device.nvlinks;
  }
}

// The energy is read last, which is nearest to the moment that the caller notes.
Reading Nvml::read() const {
  Reading reading;
  reading.clock_mhz = ask<unsigned>("nvmlDeviceGetClockInfo", kSmClock);
  if (const auto millijoules = ask<unsigned long long>(kEnergy))
    reading.joules = static_cast<double>(*millijoules) / 1000;
  return reading;
}

}  // namespace tilesim::probe
