// One graph of a workload file: its segments and their operators.
#pragma once

#include "workloads/files/workload_file.hpp"
#include "workloads/ops/interface/file_entry.hpp"

namespace tilesim::files {

// `dtype` is for tensors that give none. What the graph asks of a device is added to `file`.
OpGraph read_graph(Entry& entry, DType dtype, WorkloadFile& file);

}  // namespace tilesim::files
