// A mixture of experts as engines run it: choose, sort, two grouped GEMMs, and a weighted sum.
#pragma once

#include "workloads/kernels/expansion.hpp"

namespace tilesim {

Expansion expand_experts(const Operator& op, const ExpertRouting& style);

}  // namespace tilesim
