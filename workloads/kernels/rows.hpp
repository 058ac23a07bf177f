// Norms, activations and the other kernels that stream over rows.
#pragma once

#include <span>

#include "workloads/graph/op_graph.hpp"
#include "workloads/kernels/kernel.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

Kernel declare_rows(const RowOp& op, std::span<const Use> reads, std::span<const Use> writes,
                    const Hardware& hardware, const Stack& stack);

// Sums `split` FP32 partial results into `output`, which has `elements` of them.
Kernel declare_reduction(const char* name, Use output, double elements, double split,
                         const Hardware& hardware, const Stack& stack);

// The arithmetic of `elements` elements.
void add_row_work(Compute& compute, RowKind kind, double elements, const Stack& stack);

// A `read` loops over its data this many times, so that one pass is measured in steady state.
double read_passes(Bytes bytes);

}  // namespace tilesim
