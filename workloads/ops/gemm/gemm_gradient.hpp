// The backward pass of a product: one of the same FLOPs for each of its operands.
#pragma once

#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/interface/gradient.hpp"

namespace tilesim {

void differentiate_gemm(const Operator& op, Gradient& gradient);

// A narrow product takes its operands along the depth only, so each that is in both gradients is cast once,
// to a plain and a transposed copy. Returns one of them; a wide operand stays as it is.
Use cast_both_ways(Gradient& gradient, std::string_view part, const Use& wide, double elements, DType dtype);

}  // namespace tilesim
