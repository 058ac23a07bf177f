// One layout, fed in one way, and how well it did.
#pragma once

#include "study/rows/result_columns.hpp"

namespace tilesim {

struct LayoutTrial {
  Layout layout;
  Count batch = 0;
  Training training = {};
  Row cells = {};  // empty if it could not run
  bool fits = false;
  Count most_sequences = 0;  // that would fit
  Seconds time = {};
  double throughput = 0;
  bool feasible = false;
  std::vector<std::string> notes = {};  // why it is not, and its warnings

  // Among those that are not feasible, the nearest miss is best.
  auto merit() const {
    return std::tuple(feasible, fits, !cells.empty(), feasible ? throughput : -time.value);
  }
};

// Of a prepared answer. One that does not fit is timed only `in_any_case`. A `max_time` of 0 sets no limit.
LayoutTrial try_layout(Answer& answer, Seconds max_time, bool in_any_case);

}  // namespace tilesim
