// What the probe knows about the GPU and the software that it runs on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tilesim::probe {

struct Device {
  std::string name;
  int ordinal = 0, devices_visible = 1;
  int capability = 0;  // 90 for sm_90
  int cores = 0;
  double clock_mhz = 0, memory_clock_mhz = 0;  // the peaks that the driver reports
  int memory_bus_bits = 0;
  int64_t smem_bytes = 0, l2_bytes = 0, memory_bytes = 0;
  std::optional<double> power_limit_w;
  int nvlinks = 0, pcie_generation = 0, pcie_lanes = 0;  // 0 without NVML
  std::string pci_address, driver, libraries;
  int cudnn_version = 0;  // 91002 for 9.10.2; 0 if the probe was built without it
  bool has_nccl = false;
};

// The simulator's preset for exactly this product. A variant or a slice of one has none.
std::optional<std::string> matching_preset(const Device& device);
// The `hardware` column: `requested` if given, else the preset. Throws BadInput if there is neither.
std::string hardware_label(const Device& device, const std::string& requested);

// The clock that the user has held the device to, judged by the one that it keeps under a light load.
std::optional<double> locked_clock_mhz(const Device& device, double light_load_mhz);
// Why cuDNN's attention cannot be timed; empty if it can.
std::string cudnn_obstacle(const Device& device);

}  // namespace tilesim::probe
