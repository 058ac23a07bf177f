// The operators that stream over rows: those of stack/row_kinds.hpp.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// What it moves is in the operator's reads and writes. `cols` is the width of a row of its output.
struct RowOp {
  RowKind kind = RowKind::copy;
  Count rows = 0;
  Count cols = 0;
  DType dtype = DType::bf16;
  std::vector<RowKind> fused = {};  // further work on each element, merged in by fusion
  bool spelled_out = false;  // the model's reference code writes it as a formula of elementwise kernels
};
const OpType& type_of(const RowOp& shape);

}  // namespace tilesim
