// What more of each resource buys one workload.
#pragma once

#include <array>

#include "workloads/run/answer.hpp"

namespace tilesim {

inline constexpr std::array kSensitivityFactors{1.1, 2.0};

struct Sensitivity {
  struct Change {
    double factor = 1;
    Seconds time;
    double speedup = 0;
    Joules energy;
    Area added_area;
    std::string bound;
    bool fits = false;
    std::string note;  // why it could not run; the figures are then 0
  };
  struct Resource {
    std::string key;
    std::string value;  // the baseline's
    std::array<Change, kSensitivityFactors.size()> changes;
  };

  Answer baseline;
  std::vector<Resource> resources;  // by what twice as much buys, the most first
};

// A latency is divided by each factor. Every change is tiled anew. Runs on all cores.
Sensitivity sensitivity_of(const RunSpec& spec);

}  // namespace tilesim
