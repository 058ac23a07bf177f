// How many tokens each expert gets.
#pragma once

#include <vector>
#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/moe/moe.hpp"

namespace tilesim {

// A few dozen classes at most, whatever the size. They conserve the token-expert pairs, and leave out idle
// experts.
std::vector<ExpertLoad> expert_loads(const Moe& moe);

// Those with a token, whose weights are therefore read.
double active_experts(const Moe& moe);

// The token-expert pairs that the busiest of the `ep` devices can expect. All the others wait for it.
Count busiest_pairs(const Moe& moe);

}  // namespace tilesim
