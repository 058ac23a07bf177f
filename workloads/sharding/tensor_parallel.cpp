// Tensor parallelism in Megatron-LM's manner: a branch's first GEMM is split by columns and its last by rows.
#include "workloads/sharding/passes.hpp"

namespace tilesim {

Model tensor_shard(Model model, const Layout& layout) {
  for (Count* size :
       {&model.heads, &model.kv_heads, &model.intermediate, &model.experts.shared_intermediate, &model.vocab})
    *size = ceil_div(*size, layout.tp);
  model.experts.intermediate = ceil_div(model.experts.intermediate, layout.expert_split());
  return model;
}

void join_tensor_shards(OpGraph& graph, const Layout& layout) {
  if (layout.tp == 1) return;
  for (Segment& segment : graph.segments) {
    for (auto op = segment.ops.begin(); op != segment.ops.end(); ++op) {
      const Output output = std::exchange(op->output, Output::whole);
      if (output == Output::whole) continue;
      const Use part = op->writes.front();
      const CollectiveKind kind =
          output == Output::columns ? CollectiveKind::all_gather : CollectiveKind::all_reduce;
      Use joined = part;
      if (output == Output::columns) {
        const Tensor columns = graph.tensors[part.tensor];
        joined = graph.add_tensor(columns.name + ".gathered", Role::activations,
                                  columns.elements * product(layout.tp), columns.bytes / columns.elements);
      }
      const std::string name = fmt::format("{}_{}", name_of(op->component), name_of(kind));
      op = segment.ops.insert(op + 1, {name,
                                       Component::network,
                                       Collective{kind, joined.bytes, layout.tp, 1, layout.devices()},
                                       {part},
                                       {joined}});
    }
  }
}

}  // namespace tilesim
