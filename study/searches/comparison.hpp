// One workload on several devices or variants, side by side.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

struct Comparison {
  struct Run {
    std::string label;
    Answer answer;
  };
  std::vector<Run> runs;               // the first is the baseline
  std::vector<std::string> operators;  // of any run, in execution order

  // Null where that run has no such operator.
  const OpResult* op(std::size_t run, std::string_view name) const;
};

// Each device as it is, then with each variant: "l2.capacity=x2,batch=8".
Comparison compare(const RunSpec& spec, const std::vector<std::string>& devices,
                   const std::vector<std::string>& variants, bool inspect = false, Progress progress = {});

}  // namespace tilesim
