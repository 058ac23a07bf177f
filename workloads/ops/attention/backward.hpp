// Attention's backward pass.
#pragma once

#include "workloads/ops/attention/attention.hpp"
#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/interface/single_operator.hpp"

namespace tilesim {

void differentiate_attention(const Operator& op, Gradient& gradient);

// Of an attention that is `backward`.
Expansion expand_backward(const Operator& op, const Stack& stack);
Kernel declare_backward(const Operator& op, const Target& target);
void build_backward(SingleOperator& alone, Attention shape);
void check_backward(const Operator& op);

}  // namespace tilesim
