#include "workloads/passes/memory_plan.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

MemoryPlan::MemoryPlan(const OpGraph& graph, const Placement& placement, const Hardware& hardware)
    : graph_(graph),
      memory_(hardware.caches()),
      buffer_(placement.prefetch),
      roles_(shares_of(placement, hardware)) {
  if (std::ranges::all_of(placement.homes, &std::vector<Home>::empty) &&
      std::ranges::all_of(graph.tensors, &std::vector<Home>::empty, &Tensor::homes)) {
    return;
  }
  for (const Tensor& tensor : graph.tensors) {
    tensors_.push_back(tensor.homes.empty() ? roles_[tensor.role] : at_place(tensor.name, [&] {
      return shares_of(tensor.homes, hardware);
    }));
  }
  const Holdings held = holdings_of(memory_use(graph, nullptr), placement, Bytes{}, hardware);
  Bytes read;
  PerSharedLevel<Bytes> read_pinned{};
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      for (const Use& use : op.reads) {
        if (graph.tensors[use.tensor].role == Role::activations) continue;
        read += use.bytes * segment.repeats;
        for (std::size_t cache = 0; cache < memory_; ++cache)
          read_pinned[cache] += use.bytes * (segment.repeats * tensors_[use.tensor][cache]);
      }
    }
  }
  Bytes absorbed;
  for (std::size_t cache = 0; cache < memory_; ++cache) {
    absorbed += read_pinned[cache];
    pinned_[cache] = {held[cache].total(), read ? absorbed / read : 0};
  }
}

// The share of a read whose addresses and values are both known before the operators ahead of it have run.
double MemoryPlan::foreseeable(const Operator& op, const Use& read, const Segment& segment) const {
  const Tensor& tensor = graph_.tensors[read.tensor];
  if (tensor.role == Role::activations || !read.bytes || op.type().gathers(op, read, tensor)) return 0;
  Bytes fresh;
  for (const Operator* earlier = segment.ops.data(); earlier != &op; ++earlier) {
    for (const Use& write : earlier->writes) fresh += write.tensor == read.tensor ? write.bytes : Bytes{};
  }
  return std::max(0.0, 1 - fresh / read.bytes);
}

std::vector<TensorLocation> MemoryPlan::locations(const Operator& op, const Segment& segment) const {
  if (tensors_.empty()) return {};
  std::vector<TensorLocation> placed;
  Bytes wanted;
  for (const Use& read : op.reads) {
    const TensorLocation& added = placed.emplace_back(
        TensorLocation{read.tensor, tensors_[read.tensor], foreseeable(op, read, segment)});
    for (std::size_t tier = memory_ + 1; tier < kMaxSharedLevels; ++tier)
      wanted += read.bytes * (added.shares[tier] * added.staged);
  }
  // What the buffer cannot take, the operator's kernels read from its tier.
  const double room = wanted > buffer_ ? buffer_ / wanted : 1;
  TensorLocation unseen{kUnseen, roles_[Role::activations]};
  for (TensorLocation& read : placed) {
    read.staged *= room;
    // Values that go by no name lie beside their keys.
    if (graph_.tensors[read.tensor].role == Role::kv_cache) unseen = {kUnseen, read.shares, read.staged};
  }
  for (const Use& write : op.writes) placed.push_back({write.tensor, tensors_[write.tensor]});
  placed.insert(placed.end(), {unseen, {kFirstTemporary, roles_[Role::activations]}});
  return placed;
}

}  // namespace tilesim
