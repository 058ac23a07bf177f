// The backward passes of the operators that stream over rows.
#pragma once

#include "workloads/ops/interface/gradient.hpp"

namespace tilesim {

void differentiate_rows(const Operator& op, Gradient& gradient);

}  // namespace tilesim
