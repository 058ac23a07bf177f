// Matrix products.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// In expectation, `experts` of this device's experts get `tokens` tokens each.
struct ExpertLoad {
  double experts = 0;
  double tokens = 0;
};

// `batch` products of m x k by k x n. Reads its input, its weights, then anything that its epilogue needs.
struct Gemm {
  Count batch = 1;
  Count m = 0;
  Count n = 0;
  Count k = 0;
  DType dtype = DType::bf16;
  DType weight_dtype = DType::bf16;
  std::vector<RowKind> fused = {};  // work on each output element, merged in by fusion
  // The rows of each product, where they differ. `batch` then counts the empty ones too.
  std::vector<ExpertLoad> groups = {};
  bool of_engine = false;   // it runs the stack's `engine_experts`
  bool mixed_unit = false;  // the matrix unit takes its narrower weights as they are
  // The widths of the layers that it merges, which a stack that merges none runs one by one.
  std::vector<Count> sections = {};
};
const OpType& type_of(const Gemm& shape);

}  // namespace tilesim
