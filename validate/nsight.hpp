// Traffic that Nsight Compute counted, against the simulator's.
#pragma once

#include <map>

#include "validate/suite.hpp"

namespace tilesim {

// Summed over the kernels of one call of a row. A metric that was not collected for them all is unset.
struct Counters {
  std::optional<Bytes> dram;
  std::optional<Bytes> l2;
  // The caches were as in timing. Otherwise they were emptied before each kernel, as ncu does by default.
  bool steady = false;
};

// By row of the shapes file, counted from 0. Takes the CSV export of the details page or of the raw page.
std::map<std::size_t, Counters> read_nsight(const std::filesystem::path& path);

struct TrafficComparison {
  std::size_t row;
  std::string level;
  Bytes measured;
  Bytes simulated;
};

// Each row is simulated in the state that it was counted in.
std::vector<TrafficComparison> compare_traffic(const Suite& suite, const std::vector<Prediction>& predictions,
                                               const std::map<std::size_t, Counters>& counted);

}  // namespace tilesim
