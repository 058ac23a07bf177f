// Sequence parallelism: each device of a tensor-parallel group has its own tokens of the residual stream.
#pragma once

#include <map>

#include "workloads/graph/sharded_step.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// Whether it works on the whole of a tensor that every device of the group has alike: a layer's norm or
// residual add.
bool is_on_stream(const OpGraph& graph, const Operator& op);

class SequenceSplitter {
 public:
  SequenceSplitter(OpGraph& graph, const Layout& layout) : graph_(graph), layout_(layout) {}

  // A partial sum is then scattered, in place of an all-reduce, and a branch gathers its input. Segments come
  // in order.
  void split(Segment& segment);

 private:
  struct Share {
    Use use;
    bool is_current = true;  // the whole tensor has not been written or gathered since
  };

  Share& share_of(TensorId tensor);

  OpGraph& graph_;
  const Layout& layout_;
  std::map<TensorId, Share> shares_;
};

}  // namespace tilesim
