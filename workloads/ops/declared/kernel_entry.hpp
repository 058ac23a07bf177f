// One declared kernel of a workload file: its grid, footprint, work and operands.
#pragma once

#include "workloads/ops/declared/declared.hpp"
#include "workloads/ops/interface/operator_entry.hpp"

namespace tilesim::files {

// Appends it to `declaration`.
void read_kernel(const OperatorReader& in, Entry& entry, Declaration& declaration);

Json kernel_json(const OperatorWriter& op, Kernel kernel);

}  // namespace tilesim::files
