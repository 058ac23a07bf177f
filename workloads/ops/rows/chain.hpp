// Builds an operator's expansion, with row kernels between its other stages.
#pragma once

#include <algorithm>

#include "workloads/ops/rows/rows.hpp"

namespace tilesim {

class Chain {
 public:
  explicit Chain(const Operator& op) : op_(op) {}

  Use temporary(Bytes bytes) { return {++last_temporary_, bytes}; }

  Operator& add(const char* name, Attributes attributes, Uses reads, Uses writes) {
    Bytes live;
    for (const auto* uses : {&reads, &writes}) {
      for (const Use& use : *uses) live += use.tensor >= kFirstTemporary ? use.bytes : Bytes{};
    }
    result_.workspace = std::max(result_.workspace, live);
    return result_.stages.emplace_back(
        Operator{name, op_.component, std::move(attributes), std::move(reads), std::move(writes)});
  }

  // A flat elementwise kernel into a new temporary.
  Use map(const char* name, RowKind kind, double elements, DType type, Uses reads) {
    const Use output = temporary(element_size(type) * elements);
    add(name, RowOp{kind, 1, to_count(elements), type}, std::move(reads), {output});
    return output;
  }

  // The input in a product's format: as it is, or through a kernel that finds its scales and narrows it.
  Use quantized(const Use& input, Count rows, Count cols, DType type) {
    const Bytes narrow = element_size(type) * product(rows, cols);
    if (input.bytes <= narrow * 1.01) return input;
    const Use output = temporary(narrow);
    add("quantize", RowOp{RowKind::quantize, rows, cols, activation_type(type)}, {input}, {output});
    return output;
  }

  Expansion take() { return std::move(result_); }

  // Makes the last stage write the operator's own outputs.
  Expansion finish() {
    result_.stages.back().writes = op_.writes;
    return take();
  }

 private:
  const Operator& op_;
  Expansion result_;
  TensorId last_temporary_ = kPartials;
};

}  // namespace tilesim
