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
  double clock_mhz = 0, memory_clock_mhz = 0;
  int memory_bus_bits = 0;
  int64_t smem_bytes = 0, l2_bytes = 0, memory_bytes = 0;
  std::optional<double> power_limit_w;
  std::string driver, libraries;
  bool has_cudnn = false, has_nccl = false;
};

// The simulator's preset for exactly this product. A variant or a slice of one has none.
std::optional<std::string> matching_preset(const Device& device);
// The `hardware` column: `requested` if given, else the preset. Throws BadInput if there is neither.
std::string hardware_label(const Device& device, const std::string& requested);

}  // namespace tilesim::probe
