// The built-in lists of shapes.
#pragma once

#include "host/csv.hpp"

namespace tilesim::probe {

// The kernels of a layer like Llama-3-8B's, from launch-bound to compute-bound, for calibration.
Table quick_suite(int devices_visible);
// Small and ragged shapes that reach every compiled kernel and its edges. The CPU tests run the same rows.
Table correctness_suite();

// A table from rows written as "op=gemm m=1 n=2 k=3".
Table table_of(const std::vector<std::string>& rows);

}  // namespace tilesim::probe
