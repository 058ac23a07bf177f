// A row operator as Hugging Face's reference code runs it, where every term of a formula is a kernel.
#pragma once

#include "workloads/ops/rows/chain.hpp"

namespace tilesim {

Expansion spell_out(const Operator& op);

}  // namespace tilesim
