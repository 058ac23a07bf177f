// A placement applied to one graph on one device: where each operator finds its tensors.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/passes/capacity.hpp"

namespace tilesim {

class MemoryPlan {
 public:
  // Refers to the graph.
  MemoryPlan(const OpGraph& graph, const Placement& placement, const Hardware& hardware);

  // In each cache.
  const PerSharedLevel<Pinned>& pinned() const { return pinned_; }
  // Of the operator's tensors and temporaries. Empty where nothing is placed.
  std::vector<TensorLocation> locations(const Operator& op, const Segment& segment) const;

 private:
  double foreseeable(const Operator& op, const Use& read, const Segment& segment) const;

  const OpGraph& graph_;
  std::size_t memory_;
  Bytes buffer_;
  EnumArray<Role, Shares> roles_;
  std::vector<Shares> tensors_;
  PerSharedLevel<Pinned> pinned_{};
};

}  // namespace tilesim
