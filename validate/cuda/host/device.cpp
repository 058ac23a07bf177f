#include "host/device.hpp"

#include <string_view>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

struct Product {
  std::string_view name, preset;
  int cores;
};

// Names as the driver reports them, less the brand.
constexpr Product kProducts[] = {
    {"V100-PCIE-16GB", "v100-pcie", 80},
    {"V100-PCIE-32GB", "v100-pcie", 80},
    {"T4", "t4", 40},
    {"A100-SXM4-80GB", "a100-sxm-80gb", 108},
    {"A100-SXM4-40GB", "a100-sxm-40gb", 108},
    {"A100-PCIE-40GB", "a100-pcie-40gb", 108},
    {"A10", "a10", 72},
    {"A40", "a40", 84},
    {"L4", "l4", 58},
    {"L40S", "l40s", 142},
    {"GeForce RTX 4090", "rtx-4090", 128},
    {"H100 PCIe", "h100-pcie", 114},
    {"H100 80GB HBM3", "h100-sxm", 132},
    {"H200", "h200-sxm", 132},
    {"B200", "b200", 148},
    {"B300", "b300", 148},
    {"B300 SXM6 AC", "b300", 148},
    {"GB200", "gb200", 152},
    {"GB300", "gb300", 152},
    {"RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000", 188},
};

}  // namespace

std::optional<std::string> matching_preset(const Device& device) {
  std::string_view name = device.name;
  for (const std::string_view brand : {"NVIDIA ", "Tesla "}) {
    if (name.starts_with(brand)) name.remove_prefix(brand.size());
  }
  for (const Product& product : kProducts) {
    // MPS can hand a process some of the cores under the whole card's name.
    if (product.name == name && product.cores == device.cores) return std::string(product.preset);
  }
  return std::nullopt;
}

std::string hardware_label(const Device& device, const std::string& requested) {
  if (!requested.empty()) return requested;
  if (const auto preset = matching_preset(device)) return *preset;
  throw BadInput(
      "no preset is the " + device.name + " with " + std::to_string(device.cores) +
      " SMs. Write a hardware file with `--describe --out gpu.toml`, then pass `--hardware gpu.toml`");
}

// NVML cannot say whether a clock is locked. But a GPU that is free to boost reaches its peak on light work.
std::optional<double> locked_clock_mhz(const Device& device, double light_load_mhz) {
  if (light_load_mhz <= 0 || light_load_mhz >= 0.97 * device.clock_mhz) return std::nullopt;
  return light_load_mhz;
}

std::string cudnn_obstacle(const Device& device) {
  if (device.cudnn_version == 0) return "the probe was built without cuDNN";
  // NVIDIA's own front end refuses these two releases.
  if (device.cudnn_version == 91000 || device.cudnn_version == 91001)
    return "the attention of cuDNN 9.10.0 and 9.10.1 has known faults; use another release";
  return "";
}

}  // namespace tilesim::probe
