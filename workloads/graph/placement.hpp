// Where tensors live, other than in main memory.
#pragma once

#include <string>
#include <vector>

#include "support/fields.hpp"
#include "workloads/graph/tensor.hpp"

namespace tilesim {

struct Placement {
  EnumArray<Role, std::vector<Home>> homes{};  // of the tensors that name none of their own
  Bytes prefetch{256 << 20};
};

void add_fields(Fields& fields, Placement& placement);

// Throws InputError for shares over 1.
void check_shares(const std::vector<Home>& homes);

}  // namespace tilesim
