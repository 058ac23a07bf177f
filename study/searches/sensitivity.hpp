// What more of each resource buys one workload, or a study's mix of them.
#pragma once

#include <array>

#include "study/spec/study_spec.hpp"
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
    std::string held;  // what is left of the figure that pays for it
    std::string note;  // why it could not run; the figures are then 0
  };
  struct Resource {
    std::string key;
    std::string value;  // the baseline's
    std::array<Change, kSensitivityFactors.size()> changes;
  };

  Answer baseline;                     // of the first workload
  std::vector<std::string> workloads;  // their names, where there is a mix
  Seconds time;                        // of the mix
  std::string hold_area;
  std::vector<std::string> warnings;
  std::vector<Resource> resources;  // by what twice as much buys, the most first
};

// Of the study's base, whatever it varies. A latency is divided by each factor, and with `hold_area` that
// figure pays for the area. Every change is tiled anew. Runs on all cores.
Sensitivity sensitivity_of(const StudySpec& study);

}  // namespace tilesim
