#include "workloads/ops/moe/expert_parallel.hpp"

#include <algorithm>

#include "workloads/ops/collective/collective.hpp"
#include "workloads/ops/collective/exchange.hpp"
#include "workloads/ops/moe/routing.hpp"

namespace tilesim {
namespace {

using Position = std::vector<Operator>::iterator;

Count busiest_of(Moe pooled, Routing routing, const Layout& layout) {
  const Count held = layout.experts_held(pooled.experts);
  pooled.ep = layout.ep;
  pooled.routing = routing;
  return held * layout.ep > pooled.experts ? busiest_balanced_pairs(pooled, held) : busiest_pairs(pooled);
}

// To the device, every pair that it gets is a token with one expert.
void keep_own_experts(OpGraph& graph, Operator& op, Count pairs, Count held) {
  Moe moe = op.attributes.as<Moe>();
  moe.tokens = pairs;
  moe.experts = held;
  moe.top_k = moe.groups = moe.top_groups = 1;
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
// in 16 bits on the way back. Returns the new position of the experts.
Position surround(OpGraph& graph, std::vector<Operator>& ops, Position experts, const Layout& layout,
                  Exchange exchange) {
  const Moe own = experts->attributes.as<Moe>();
  const DType wide = activation_type(own.dtype);
  const auto rows = [&](const std::string& name, DType type) {
    return graph.add_tensor("experts." + name, Role::activations, {own.tokens, own.hidden}, type);
  };
  const Use input = std::exchange(experts->reads.front(), rows("received", own.dtype));
  const Use output = std::exchange(experts->writes.front(), rows("results", wide));
  const Bytes share = element_size(wide) * product(exchange.tokens, own.hidden);
  exchange.dtype = own.dtype;
  // It needs the router's scores too.
  const Operator dispatch{"experts_dispatch",
                          Component::network,
                          exchange,
                          {{input.tensor, share}, experts->reads[3]},
                          {experts->reads.front()}};
  exchange.leg = Leg::combine;
  exchange.dtype = wide;
  std::vector<Operator> back{
      {"experts_return", Component::network, exchange, {experts->writes.front()}, {{output.tensor, share}}}};
  // Where a shared expert follows, its all-reduce brings the shares together too.
  if (std::exchange(experts->output, Output::whole) == Output::partial_sum && layout.tp > 1) {
    back.push_back({"ffn_all_gather",
                    Component::network,
                    Collective{CollectiveKind::all_gather, output.bytes, layout.tp, 1, layout.devices()},
                    back.front().writes,
                    {output}});
  }
  const auto index = experts - ops.begin();
  ops.insert(experts + 1, back.begin(), back.end());
  return ops.insert(ops.begin() + index, dispatch) + 1;
}

}  // namespace

std::size_t spread_experts(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout,
                           Count replicas) {
  const auto op = segment.ops.begin() + static_cast<std::ptrdiff_t>(position);
  const Moe routed = op->attributes.as<Moe>();
  Moe pooled = routed;
  pooled.tokens *= replicas;
  const Count held = layout.experts_held(routed.experts);
  const Count pairs = busiest_of(pooled, routed.routing, layout);
  keep_own_experts(graph, *op, pairs, held);
  if (layout.expert_pool() == 1) return position;

  // An exchange's measured rates already include the imbalance of random choices.
  const double imbalance = routed.routing >= Routing::skewed
                               ? as_double(pairs) / as_double(busiest_of(pooled, Routing::uniform, layout))
                               : 1;
  const Exchange exchange{.devices = layout.ep,
                          .world = layout.devices(),
                          .tokens = ceil_div(routed.tokens, layout.tp),
                          .hidden = routed.hidden,
                          .experts = held * layout.ep,
                          .top_k = routed.top_k,
                          .groups = routed.groups,
                          .top_groups = routed.top_groups,
                          .imbalance = std::max(1.0, imbalance),
                          .decoding = routed.decoding};
  return static_cast<std::size_t>(surround(graph, segment.ops, op, layout, exchange) - segment.ops.begin());
}

}  // namespace tilesim
