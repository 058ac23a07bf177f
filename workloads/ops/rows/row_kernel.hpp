// Norms, activations and the other kernels that stream over rows.
#pragma once

#include <span>
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {

// A core may hold less than it could: at most `resident_blocks` blocks, or a sequential one a `thinning`th of
// its window.
Kernel declare_rows(const RowOp& op, const Uses& reads, const Uses& writes, const Hardware& hardware,
                    const Stack& stack, Count resident_blocks = 0, Count thinning = 1);

// Sums `split` FP32 partial results for each of the `elements` of `output`. A thread takes its element's
// parts one after another, `in_flight` at a time.
Kernel declare_reduction(RowKind kind, Use output, double elements, double split, double in_flight,
                         const Hardware& hardware, const Stack& stack);

// The arithmetic of `elements` elements.
void add_row_work(Compute& compute, RowKind kind, double elements, const Stack& stack);

// A `read` loops over its data this many times, so that one pass is measured in steady state.
double read_passes(Bytes bytes);

// With the blocks on a core, or the window, that suit it.
Kernel choose_rows(const Operator& op, const Stack& stack, const Residency& residency, const Device& device);

}  // namespace tilesim
