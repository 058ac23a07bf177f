// Operators that run on units beside a memory's banks, so that their weights or KV cache never leave it.
#pragma once

#include "hw_models/machine/program.hpp"
#include "workloads/graph/op_graph.hpp"

namespace tilesim {

class InMemory {
 public:
  // Refers to both. Throws InputError if the memory names an operator that has no products.
  InMemory(const OpGraph& graph, const Device& device);

  // Null if the operator stays on the cores: the memory does not run its kind, does not hold its weights or
  // cache, or would take longer over them than to send them out.
  std::shared_ptr<const CompiledKernel> compile(const Operator& op, const Residency& residency) const;

 private:
  bool holds(const Use& read, const Residency& residency) const;
  Kernel declare(const Operator& op, Bytes held, Bytes inputs, Bytes outputs) const;

  const OpGraph& graph_;
  const Hardware& hardware_;
  const MemoryLevel* memory_ = nullptr;
  std::size_t level_ = 0;  // among the shared ones
  std::vector<std::string> kinds_;
  std::shared_ptr<const Device> units_;
};

}  // namespace tilesim
