// Timelines and graphs of an answer that was inspected.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

// Throws InputError if the trace would be too large to open. It simulates at `folded` alone.
void require_traceable(const RunSpec& spec);

// In Chrome's Trace Event Format.
std::string perfetto_trace(const Answer& answer);

// What `perfetto_trace` gives for a server.
std::string request_trace(const Answer& answer);

std::string dot_graph(const Answer& answer);

}  // namespace tilesim
