// The kernels that operators came to, by the operators' names and shapes. As under an autotuner, a shape
// keeps the mapping that was best when it was first met.
#pragma once

#include <memory>
#include <unordered_map>

#include "hw_models/machine/program.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// For one device, stack and set of conditions, and one thread.
class KernelCache {
 public:
  using Entry = std::vector<std::shared_ptr<const CompiledKernel>>;

  // Empty for a shape that is new. Null for an operator whose shape does not settle its kernels.
  Entry* find(const Operator& op) {
    if (op.type().ragged || op.type().communicates || op.type().provenance == Provenance::recorded)
      return nullptr;
    key_ = op.name;
    for (const auto* uses : {&op.reads, &op.writes}) {
      for (const Use& use : *uses) {
        const std::array metrics{as_double(use.tensor), use.bytes.value};
        key_.append(reinterpret_cast<const char*>(metrics.data()), sizeof metrics);
      }
    }
    return &entries_[key_];
  }

 private:
  std::string key_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace tilesim
