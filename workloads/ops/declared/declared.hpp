// The op `kernel` of workload files: an operator as the kernels that its user declared.
#pragma once

#include <deque>
#include <memory>

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

struct Declaration {
  Kernels kernels;
  std::shared_ptr<std::deque<std::string>> names =
      std::make_shared<std::deque<std::string>>();  // which the kernels point to
  Flops useful;
  Bytes workspace;
  bool gemm = false;  // a benchmark calls it as it calls the library's GEMMs
  bool norm = false;  // it adds and normalises rows, so an all-reduce before it may take it in
};
const OpType& type_of(const Declaration& declaration);

}  // namespace tilesim
