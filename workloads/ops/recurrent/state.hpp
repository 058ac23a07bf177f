// What the recurrent operators have in common: their operands, and the kernels that carry a state along.
#pragma once

#include "workloads/ops/interface/loop_kernel.hpp"
#include "workloads/ops/interface/sized.hpp"

namespace tilesim {

SizedOperator::Key state_dtype_key();
DType state_dtype_at(Count size);
Count size_of_state_dtype(DType type);

// Each head of each sequence has `columns` vectors of `depth`, which change independently.
struct States {
  Count batch, heads, depth, columns;
  DType dtype;  // of the tokens

  double count() const { return product(batch, heads); }
  // A state in FP32 stays in registers, or in a sequential core's scratchpad.
  Count columns_in_block(const Hardware& hardware, Count wanted) const;
};

// An operator's tensors, by what they do.
struct RecurrentOperands {
  Use own;     // a value for each column
  Use shared;  // vectors along the depth, which a group of heads shares
  Use gates;
  Use old_state;
  Use output;
  Use new_state;
  double sharers;  // heads in a group
};

// One token for each sequence, on the vector units. A warp updates a few columns of one state in place, with
// `instructions` for each element.
Kernel update_states(const States& states, const RecurrentOperands& operands, double instructions,
                     const Target& target);

// Has a block of `walk` load its part of the state, and store it at the end.
void carry_state(LoopKernel& walk, const RecurrentOperands& operands);

// Buffers between the kernels of one operator.
class Temporaries {
 public:
  Use operator()(Bytes bytes) { return {++last_, bytes}; }

 private:
  TensorId last_ = kPartials;
};

}  // namespace tilesim
