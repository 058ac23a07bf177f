// A mixed batch, as a CSV file with a row for each sequence.
#pragma once

#include <string>
#include <vector>

#include "workloads/ops/attention/attention.hpp"

namespace tilesim {

struct Requests {
  std::vector<Sequences> batch;
  std::vector<std::string> warnings;
};

Requests read_requests(const std::string& path);

}  // namespace tilesim
