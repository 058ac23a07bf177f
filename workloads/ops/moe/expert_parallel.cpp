#include "workloads/ops/moe/expert_parallel.hpp"

#include <algorithm>

#include "workloads/ops/collective/collective.hpp"
#include "workloads/ops/moe/routing.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {
namespace {

using Position = std::vector<Operator>::iterator;

// To the device, every pair that it gets is a token with one expert.
void keep_own_experts(OpGraph& graph, Operator& op, Count ep, Count replicas) {
  Moe moe = op.attributes.as<Moe>();
  moe.tokens *= replicas;
  moe.ep = ep;
  moe.tokens = busiest_pairs(moe);
  moe.experts /= ep;
  moe.top_k = moe.ep = 1;
  op.attributes = moe;
  for (Use& use : op.reads) {
    Tensor& tensor = graph.tensors[use.tensor];
    if (tensor.role != Role::weights) continue;
    Shape shape = tensor.shape;
    shape.front() = moe.experts;
    tensor.reshape(shape);
    use.bytes = tensor.bytes * (active_experts(moe) / as_double(moe.experts));
  }
}

// A replica's devices all have its tokens, so each sends off its share of them: narrowed on the way out, and
// in 16 bits on the way back.
class Exchange {
 public:
  Exchange(OpGraph& graph, const Layout& layout, const Moe& routed)
      : graph_(graph),
        layout_(layout),
        routed_(routed),
        wide_(activation_type(routed.dtype)),
        tokens_(ceil_div(routed.tokens, layout.tp)) {}

  // Returns the new position of the experts.
  Position surround(std::vector<Operator>& ops, Position experts) {
    const Count pairs = experts->attributes.as<Moe>().tokens;
    const Use input = std::exchange(experts->reads.front(), rows("received", pairs, routed_.dtype));
    const Use output = std::exchange(experts->writes.front(), rows("results", pairs, wide_));
    const Use returned = rows("returned", tokens_ * routed_.top_k, wide_);
    const std::vector<Operator> before = dispatch(input, experts->reads.front());
    const std::vector<Operator> sum =
        weighted_sum(returned, output, std::exchange(experts->output, Output::whole));
    const auto index = experts - ops.begin();
    const auto back = ops.insert(
        experts + 1, all_to_all("experts_return", returned.bytes, experts->writes.front(), returned));
    // The sum waits until it is needed, so that a shared expert can run while the results travel.
    const auto needs_sum = [&](const Operator& op) {
      return std::ranges::count(op.reads, output.tensor, &Use::tensor) > 0;
    };
    ops.insert(std::find_if(back, ops.end(), needs_sum), sum.begin(), sum.end());
    return ops.insert(ops.begin() + index, before.begin(), before.end()) + std::ssize(before);
  }

 private:
  Bytes bytes_of(Count count, DType type) const {
    return element_size(type) * product(count, routed_.hidden);
  }

  Use rows(const std::string& name, Count count, DType type) {
    return graph_.add_tensor("experts." + name, Role::activations, {count, routed_.hidden}, type);
  }

  Operator all_to_all(const char* name, Bytes bytes, const Use& from, const Use& to) const {
    return {name,
            Component::network,
            Collective{CollectiveKind::all_to_all, bytes, layout_.ep, 1, layout_.devices()},
            {from},
            {to}};
  }

  std::vector<Operator> dispatch(const Use& input, const Use& received) {
    std::vector<Operator> ops;
    Use own{input.tensor, bytes_of(tokens_, wide_)};
    if (routed_.dtype != wide_) {
      const Use narrow = rows("narrowed", tokens_, routed_.dtype);
      ops.push_back({"experts_quantize",
                     Component::ffn,
                     RowOp{RowKind::quantize, tokens_, routed_.hidden, wide_},
                     {own},
                     {narrow}});
      own = narrow;
    }
    ops.push_back(
        all_to_all("experts_dispatch", bytes_of(tokens_ * routed_.top_k, routed_.dtype), own, received));
    return ops;
  }

  // Where a shared expert follows, its all-reduce brings the shares together too.
  std::vector<Operator> weighted_sum(const Use& returned, const Use& output, Output ending) const {
    const Use own{output.tensor, bytes_of(tokens_, wide_)};
    std::vector<Operator> ops{{"experts_sum",
                               Component::ffn,
                               RowOp{RowKind::combine, tokens_, routed_.hidden, wide_},
                               {returned},
                               {own}}};
    if (ending == Output::partial_sum && layout_.tp > 1) {
      ops.push_back({"ffn_all_gather",
                     Component::network,
                     Collective{CollectiveKind::all_gather, output.bytes, layout_.tp, 1, layout_.devices()},
                     {own},
                     {output}});
    }
    return ops;
  }

  OpGraph& graph_;
  const Layout& layout_;
  Moe routed_;
  DType wide_;
  Count tokens_;  // of this device
};

}  // namespace

std::size_t spread_experts(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout,
                           Count replicas) {
  auto op = segment.ops.begin() + static_cast<std::ptrdiff_t>(position);
  const Moe routed = op->attributes.as<Moe>();
  keep_own_experts(graph, *op, layout.ep, replicas);
  if (layout.expert_pool() > 1) op = Exchange(graph, layout, routed).surround(segment.ops, op);
  return static_cast<std::size_t>(op - segment.ops.begin());
}

}  // namespace tilesim
