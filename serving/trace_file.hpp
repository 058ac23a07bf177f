// Traces of requests, in the forms in which they are published.
#pragma once

#include "serving/traffic.hpp"

namespace tilesim::serving {

// Azure's, BurstGPT's, Vidur's or our own CSV, or Mooncake's JSON lines. The first request arrives at 0.
Traffic read_trace(const std::string& path, std::vector<std::string>& warnings);

// The same, of text that `path` names in complaints.
Traffic parse_trace(std::string_view text, const std::string& path, std::vector<std::string>& warnings);

}  // namespace tilesim::serving
