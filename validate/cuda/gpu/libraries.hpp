// NVIDIA's libraries, called as their users call them. Whatever one refuses is a Skip with its reason.
#pragma once

#include "host/device.hpp"
#include "host/sampling.hpp"
#include "operators/operators.hpp"

namespace tilesim::probe {

// Each makes its library's handle when first called. The launches that it returns keep the handle alive.
std::function<Launch(const GemmArgs&)> cublaslt_gemms();
std::function<Launch(const AttentionArgs&)> cudnn_attention();

// Checks a collective on the first shape.devices GPUs from `device` on, then times it if there is a rule.
using CollectiveRunner = std::function<Measurement(const Shape&, const std::optional<StoppingRule>&)>;
CollectiveRunner nccl_collectives(const Device& device);

// Empty, or 0, for a library that the probe was built without.
std::string cublaslt_version();
int cudnn_version();
std::string nccl_version();

// For versions encoded as major x 10000 + minor x 100 + patch.
inline std::string dotted_version(size_t version) {
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

}  // namespace tilesim::probe
