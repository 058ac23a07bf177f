// A workload file's one graph, as a run asks for it.
#pragma once

#include "workloads/run/run.hpp"

namespace tilesim {

// Fills in the run's sizes and formats from its file. Throws InputError if the file does not allow what it
// asks.
void settle_file(Run& run, const Hardware& hardware);

// For that many sequences. A module is quantised, sharded and fused; any other graph is as its file has it.
OpGraph module_graph(const Run& run, Count batch, const Layout& layout, Fusion fusion, const Stack& stack);

}  // namespace tilesim
