#include "workloads/passes/quantise.hpp"

namespace tilesim {

void quantise(OpGraph& graph, const LinearFormat& format) {
  const std::vector<Tensor> before = graph.tensors;
  for (Segment& segment : graph.segments) {
    for (Operator& op : segment.ops) {
      if (op.reads.size() < 2 || op.component == Component::embedding || op.component == Component::head)
        continue;
      Use& weights = op.reads[1];
      const Tensor& old = before[weights.tensor];
      std::optional<Attributes> changed =
          old.role == Role::weights ? op.type().with_format(op, format) : std::nullopt;
      if (!changed) continue;
      op.attributes = *std::move(changed);
      const Tensor& tensor = graph.tensors[weights.tensor] = {old.name, old.role, old.shape,
                                                              format.weight_dtype, format.weight_size};
      weights.bytes *= tensor.bytes / old.bytes;
      weights.offset *= tensor.bytes / old.bytes;
    }
  }
}

}  // namespace tilesim
