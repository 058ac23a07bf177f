// The text of `quantization.matrices`: MATRIX[@FIRST[-LAST]]=FORMAT[:KEY=VALUE]...
#pragma once

#include "workloads/ops/interface/precision.hpp"

namespace tilesim {

inline constexpr std::size_t kMostMatrixRules = 4096;

std::vector<MatrixRule> parse_rules(const std::vector<std::string>& texts);
std::vector<std::string> rule_texts(const std::vector<MatrixRule>& rules);

}  // namespace tilesim
