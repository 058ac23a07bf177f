// Traffic that Nsight Compute counted, against the simulator's.
#pragma once

#include <map>

#include "validate/suite.hpp"

namespace tilesim {

// Summed over the kernels that one row launched. A metric that was not collected is unset.
struct Counters {
  std::optional<Bytes> dram;
  std::optional<Bytes> l2;
};

// By row of the shapes file, counted from 0. Takes the CSV export of the details page or of the raw page.
std::map<std::size_t, Counters> read_nsight(const std::filesystem::path& path);

struct TrafficComparison {
  std::size_t row;
  std::string level;
  Bytes measured;
  Bytes simulated;
};

std::vector<TrafficComparison> compare_traffic(const Suite& suite, const std::vector<Prediction>& predictions,
                                               const std::map<std::size_t, Counters>& counted);

}  // namespace tilesim
