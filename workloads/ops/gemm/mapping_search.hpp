// Choosing a kernel's mapping as a good library would, for this very hardware.
#pragma once

#include "workloads/ops/gemm/gemm_kernel.hpp"

namespace tilesim {

// Ranks the candidates by the closed form, and gives the best few to the engine.
Mapping choose_mapping(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                       const Device& device);
}  // namespace tilesim
