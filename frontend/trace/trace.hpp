// Timelines and graphs of an answer that was inspected.
#pragma once

#include "workloads/jobs/answer.hpp"

namespace tilesim {

inline std::string perfetto_trace(const Answer& /*answer*/) { throw InputError("--trace: is not built yet"); }
inline std::string dot_graph(const Answer& /*answer*/) { throw InputError("--graph: is not built yet"); }

}  // namespace tilesim
