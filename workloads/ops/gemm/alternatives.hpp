// The tilings that a GEMM could have had.
#pragma once

#include "workloads/ops/gemm/gemm_kernel.hpp"

namespace tilesim {

// The chosen mapping and the best of a few other tiles, each timed by the engine at the device's full clock.
std::vector<Alternative> alternatives_to(const Mapping& chosen, const GemmKernel& gemm,
                                         const Residency& residency, const Device& device);

}  // namespace tilesim
