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

// The same where each device has `held` experts, and the places to spare hold copies of the most popular. A
// balancer such as EPLB shares each expert's tokens among its copies, and deals the copies out by their
// loads.
Count busiest_balanced_pairs(const Moe& moe, Count held);

}  // namespace tilesim
