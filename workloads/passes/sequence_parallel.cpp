#include "workloads/passes/sequence_parallel.hpp"

#include "workloads/ops/collective/collective.hpp"

namespace tilesim {

bool is_on_stream(const OpGraph& graph, const Operator& op) {
  if (op.component != Component::norm || op.writes.empty()) return false;
  const Tensor& written = graph.tensors[op.writes.front().tensor];
  return op.writes.front().bytes == written.bytes && std::ranges::none_of(written.shape, &Dim::is_split);
}

SequenceSplitter::Share& SequenceSplitter::share_of(TensorId tensor) {
  if (!shares_.contains(tensor)) {
    Tensor own = graph_.tensors[tensor];
    own.shape.front() = own.shape.front().length() / as_double(layout_.tp);
    shares_[tensor].use = graph_.add_tensor(own.name + ".share", own.role, own.shape, own.dtype);
  }
  return shares_[tensor];
}

void SequenceSplitter::split(Segment& segment) {
  std::vector<Operator> ops;
  const auto add_collective = [&](CollectiveKind kind, Component of, const Use& from, const Use& to) {
    ops.push_back({fmt::format("{}_{}", name_of(of), name_of(kind)),
                   Component::network,
                   Collective{kind, std::max(from.bytes, to.bytes), layout_.tp, 1, layout_.devices()},
                   {from},
                   {to}});
  };
  const auto whole = [&](TensorId tensor) { return Use{tensor, graph_.tensors[tensor].bytes}; };
  for (Operator& op : segment.ops) {
    if (is_on_stream(graph_, op)) {
      const Operator unsplit = op;
      for (Uses* uses : {&op.reads, &op.writes}) {
        for (Use& use : *uses) {
          if (graph_.tensors[use.tensor].role != Role::activations) continue;
          Share& share = share_of(use.tensor);
          share.is_current = share.is_current || uses == &op.writes;
          use = {share.use.tensor, use.bytes / as_double(layout_.tp), use.offset / as_double(layout_.tp)};
        }
      }
      op.attributes = op.type().shard(unsplit, op);
      ops.push_back(op);
      continue;
    }
    for (const Use& read : op.reads) {
      const auto found = shares_.find(read.tensor);
      if (found != shares_.end() && std::exchange(found->second.is_current, false))
        add_collective(CollectiveKind::all_gather, op.component, found->second.use, whole(read.tensor));
    }
    // The loss sums a few numbers for each token, which every device needs.
    const bool scatters = op.output == Output::partial_sum && op.component != Component::head;
    if (scatters) op.output = Output::whole;
    ops.push_back(op);
    for (const Use& write : op.writes) {
      if (shares_.contains(write.tensor)) shares_[write.tensor].is_current = false;
    }
    if (!scatters) continue;
    Share& share = share_of(op.writes.front().tensor);
    add_collective(CollectiveKind::reduce_scatter, op.component, op.writes.front(), share.use);
    share.is_current = true;
  }
  segment.ops = std::move(ops);
}

}  // namespace tilesim
