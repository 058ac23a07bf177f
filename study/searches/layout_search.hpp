// The best way to spread a model over a number of devices.
#pragma once

#include "study/rows/table.hpp"
#include "workloads/run/run_spec.hpp"

namespace tilesim {

struct LayoutRanking {
  Columns columns;
  // Each layout at its best, by steady throughput. Those that are not feasible come last.
  std::vector<Row> rows;
  std::vector<std::string> warnings;
};

// "50ms" as a `max_time`; empty text sets no limit.
Seconds parse_time_limit(std::string_view text);

// Tries every layout with several numbers of micro-batches and, unless the spec gives one, of batch. A
// `max_time` of 0 sets no limit. Runs on `jobs` threads or else all cores, and calls `progress` from one
// thread at a time.
LayoutRanking rank_layouts(const RunSpec& spec, Count devices, Seconds max_time, Count jobs = 0,
                           const std::function<void(double share)>& progress = nullptr);

}  // namespace tilesim
