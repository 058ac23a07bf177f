#include "workloads/passes/sharding.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "workloads/ops/collective/collective.hpp"
#include "workloads/passes/sequence_parallel.hpp"

namespace tilesim {

namespace {

Tensor shard_of(Tensor tensor, const Layout& layout) {
  Shape shape = tensor.shape;
  for (Dim& dim : shape) {
    for (Dim::Section& section : dim.sections) {
      if (section.split == Split::none) continue;
      section.units = std::ceil(
          section.units / as_double(section.split == Split::tensor ? layout.tp : layout.expert_split()));
    }
  }
  tensor.reshape(std::move(shape));
  return tensor;
}

// What is left of a use in its tensor's shard. Each section of the split dimension is a run of bytes.
Use shard_of(const Use& use, const Tensor& whole, const Tensor& shard, bool gathered) {
  const auto split = std::ranges::find_if(whole.shape, &Dim::is_split);
  if (split == whole.shape.end()) return use;
  // Any device may hold all the rows that are looked up.
  if (gathered && split == whole.shape.begin()) return {use.tensor, std::min(use.bytes, shard.bytes)};
  if (gathered) return {use.tensor, shard.bytes * (use.bytes / whole.bytes)};
  const auto& before = split->sections;
  const auto& after = shard.shape[static_cast<std::size_t>(split - whole.shape.begin())].sections;
  const Bytes boundary = whole.bytes / split->length() * before[0].length();
  const auto moved = [&](Bytes offset) {
    const Bytes first = before[1].units > 0 ? std::min(offset, boundary) : offset;
    const Bytes second = first < offset ? (offset - first) / before[1].units * after[1].units : Bytes{};
    return first / before[0].units * after[0].units + second;
  };
  return {use.tensor, moved(use.offset + use.bytes) - moved(use.offset), moved(use.offset)};
}

// In Megatron-LM's manner, a branch's first GEMM comes out split by columns and its last by rows.
void split_tensors(OpGraph& graph, const Layout& layout) {
  const std::vector<Tensor> whole = graph.tensors;
  for (Tensor& tensor : graph.tensors) tensor = shard_of(tensor, layout);
  for (Segment& segment : graph.segments) {
    for (Operator& op : segment.ops) {
      const Operator unsplit = op;
      for (Use& use : op.reads)
        use = shard_of(use, whole[use.tensor], graph.tensors[use.tensor],
                       op.type().gathers(unsplit, use, whole[use.tensor]));
      for (Use& use : op.writes) use = shard_of(use, whole[use.tensor], graph.tensors[use.tensor], false);
      op.attributes = op.type().shard(unsplit, op);
    }
  }
}

// Adds an all-reduce after each partial sum, and an all-gather after each set of columns.
void join_shards(OpGraph& graph, Segment& segment, const Layout& layout) {
  for (auto op = segment.ops.begin(); op != segment.ops.end(); ++op) {
    const Output output = std::exchange(op->output, Output::whole);
    if (output == Output::whole) continue;
    const Use part = op->writes.front();
    const CollectiveKind kind =
        output == Output::columns ? CollectiveKind::all_gather : CollectiveKind::all_reduce;
    Use joined = part;
    if (output == Output::columns) {
      Tensor columns = graph.tensors[part.tensor];
      columns.shape.back() = columns.shape.back().length() * as_double(layout.tp);
      joined = graph.add_tensor(columns.name + ".gathered", Role::activations, columns.shape, columns.dtype);
    }
    const std::string name = fmt::format("{}_{}", name_of(op->component), name_of(kind));
    op = segment.ops.insert(op + 1, {name,
                                     Component::network,
                                     Collective{kind, joined.bytes, layout.tp, 1, layout.devices()},
                                     {part},
                                     {joined}});
  }
}

}  // namespace

void shard_graph(OpGraph& graph, const Layout& layout, Count replicas) {
  if (layout.tp > 1) split_tensors(graph, layout);
  SequenceSplitter splitter(graph, layout);
  for (Segment& segment : graph.segments) {
    for (std::size_t position = 0; layout.ep > 1 && position < segment.ops.size(); ++position)
      position = segment.ops[position].type().distribute(graph, segment, position, layout, replicas);
    for (std::size_t position = 0; layout.cp > 1 && position < segment.ops.size(); ++position)
      position = segment.ops[position].type().share_context(graph, segment, position, layout);
    if (layout.tp > 1 && layout.sequence_parallel) splitter.split(segment);
    if (layout.tp > 1) join_shards(graph, segment, layout);
  }
}

OpGraph stage_handover(Shape residual, DType dtype, const Layout& layout) {
  OpGraph graph;
  const Use stream = graph.add_tensor("residual", Role::activations, std::move(residual), dtype);
  const Collective send{CollectiveKind::send, stream.bytes, layout.pp, layout.stage_devices(),
                        layout.devices()};
  graph.segments.push_back({{{"stage_send", Component::network, send, {stream}, {stream}}}});
  return graph;
}

}  // namespace tilesim
