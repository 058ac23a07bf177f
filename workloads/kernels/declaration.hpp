// The kernels that a user declared for one operator.
#pragma once

#include <deque>

#include "workloads/graph/operators.hpp"
#include "workloads/kernels/kernel.hpp"

namespace tilesim {

// Not to be copied, since its kernels point to its names.
struct Declaration {
  Kernels kernels;
  std::deque<std::string> names;
  Bytes workspace;
  bool gemm = false;  // a benchmark calls it as it calls the library's GEMMs
};

constexpr bool is_gemm(Family family) {
  return family == Family::vector_gemm || relative_of(family) == Family::gemm;
}

inline bool timed_as_gemm(const Shape& shape) {
  const auto* declared = std::get_if<UserKernel>(&shape);
  return declared != nullptr ? declared->declaration->gemm : std::holds_alternative<Gemm>(shape);
}

}  // namespace tilesim
