// A mixture of experts as engines run it: choose, sort, two grouped GEMMs, and a weighted sum.
#pragma once

#include "workloads/ops/moe/moe.hpp"

namespace tilesim {

Expansion expand_experts(const Operator& op, const ExpertRouting& style, Caller caller);

void differentiate_experts(const Operator& op, Gradient& gradient);

}  // namespace tilesim
