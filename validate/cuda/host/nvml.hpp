// The board's sensors and limits, through NVML. It comes with the driver, and a container may lack it.
#pragma once

#include "host/device.hpp"
#include "host/power.hpp"

namespace tilesim::probe {

class Nvml {
 public:
  // NVML numbers devices in its own way, so the bus address identifies ours.
  explicit Nvml(const std::string& pci_address, const char* library = "libnvidia-ml.so.1");
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  // Why there will be no energy; empty if there will.
  const std::string& obstacle() const { return obstacle_; }
  // Adds the driver's release, the power limit and the links, as far as NVML gives them.
  void describe(Device& device) const;
  Reading read() const;

 private:
  template <class... Args>
  int call(const char* name, Args... args) const;
  template <class Value, class... Args>
  std::optional<Value> ask(const char* name, Args... args) const;

  void* library_;
  void* handle_ = nullptr;
  bool started_ = false;
  std::string obstacle_;
};

}  // namespace tilesim::probe
