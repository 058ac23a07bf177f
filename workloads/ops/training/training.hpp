// The operators that only training has: the loss, clipping, and the optimizers.
#pragma once

#include "workloads/ops/interface/sized.hpp"

namespace tilesim {

// Reads the logits, and writes three numbers for each row.
SizedOp cross_entropy(Count rows, Count cols, DType dtype);

// Reads the gradients, and writes their norm.
SizedOp gradient_norm(Count parameters, DType dtype);

// Reads the gradients and the FP32 state, and writes the weights and that state.
SizedOp adamw(Count parameters, DType dtype);

// Reads the gradients and the weights, and writes the weights.
SizedOp sgd(Count parameters, DType dtype);

const OpType& loss_type();

}  // namespace tilesim
