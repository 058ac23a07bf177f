// A workload as it was tiled for a baseline, to tell a chip's own gain from that of tiling anew.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

class KeptMappings {
 public:
  // Simulates the baseline, which has been prepared.
  explicit KeptMappings(const Answer& baseline);

  // Of the same run, prepared on other hardware. Throws InputError if a mapping does not fit there.
  void complete(Answer& answer) const;

 private:
  Result baseline_;
  Workload workload_;
};

}  // namespace tilesim
