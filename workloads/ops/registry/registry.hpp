// Every operator, by its name.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

const OpTypes& operator_types();
// Throws InputError for an unknown name.
const OpType& operator_type(std::string_view name);

}  // namespace tilesim
