#include "workloads/passes/replicas.hpp"

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/collective/collective.hpp"
#include "workloads/ops/rows/rows.hpp"
#include "workloads/ops/training/training.hpp"

namespace tilesim {
namespace {

bool is_experts(const Tensor& tensor) {
  return std::ranges::any_of(tensor.shape,
                             [](const Dim& dim) { return dim.sections[0].split == Split::expert; });
}

Use buffer_in(OpGraph& graph, const char* name, Role role, double elements, DType dtype) {
  return graph.add_tensor(name, role, {elements}, dtype);
}

void drop_empty_segments(OpGraph& graph) {
  std::erase_if(graph.segments,
                [](const Segment& segment) { return segment.ops.empty() || segment.repeats == 0; });
}

}  // namespace

// An expert's copies lie on the devices of a stage that are a whole set of experts apart.
ReplicatedWeights::ReplicatedWeights(const OpGraph& forward, const ReplicaRules& rules) : rules_(rules) {
  const Layout& layout = rules.layout;
  const Count expert_set = layout.ep * layout.expert_split();
  std::vector<bool> counted(forward.tensors.size());
  for (const Segment& segment : forward.segments) {
    Layer& layer =
        layers_.emplace_back(Layer{{{{"", 0, {}, layout.dp * layout.cp, layout.tp},
                                     {"expert_", 0, {}, layout.stage_devices() / expert_set, expert_set}}},
                                   segment.repeats});
    for (const Operator& op : segment.ops) {
      for (const Use& read : op.reads) {
        const Tensor& tensor = forward.tensors[read.tensor];
        if (tensor.role != Role::weights || counted[read.tensor]) continue;
        counted[read.tensor] = true;
        Bucket& bucket = layer.buckets[layout.ep > 1 && is_experts(tensor) ? 1 : 0];
        bucket.parameters += tensor.elements();
        if (bits_of(tensor.dtype) < 16) bucket.narrow += 2 * tensor.bytes;  // one of them transposed
        is_replicated_ = is_replicated_ || bucket.devices > 1;
      }
    }
  }
}

double ReplicatedWeights::share_of(const Bucket& bucket, Count from_stage) const {
  return bucket.parameters / (rules_.zero >= from_stage ? as_double(bucket.devices) : 1);
}

bool ReplicatedWeights::overlaps() const {
  return rules_.zero == 0 ? rules_.trainer.overlaps_replicas : rules_.trainer.overlaps_shards;
}
bool ReplicatedWeights::has_first_pass() const {
  return is_replicated_ && overlaps() && (rules_.zero == 1 || rules_.zero == 2);
}
bool ReplicatedWeights::has_last_pass() const { return is_replicated_ && overlaps() && rules_.zero < 2; }

void ReplicatedWeights::add_collectives(std::vector<Operator>& ops, OpGraph& graph, const Layer& layer,
                                        Exchange exchange, bool beside) const {
  const bool gathers = exchange == Exchange::gather;
  const bool sums_whole = rules_.zero == 0 || (rules_.zero == 1 && rules_.trainer.reduces_whole);
  const CollectiveKind kind = gathers      ? CollectiveKind::all_gather
                              : sums_whole ? CollectiveKind::all_reduce
                                           : CollectiveKind::reduce_scatter;
  const DType dtype = gathers ? rules_.weight_dtype : rules_.reduce_dtype;
  for (const Bucket& bucket : layer.buckets) {
    if (bucket.parameters == 0 || bucket.devices == 1) continue;
    const Use whole = buffer_in(graph, "bucket", Role::gradients, bucket.parameters, dtype);
    const Use part{whole.tensor,
                   whole.bytes / (kind == CollectiveKind::all_reduce ? 1 : as_double(bucket.devices))};
    ops.push_back({fmt::format("{}{}_{}", bucket.name, gathers ? "weights" : "gradients", name_of(kind)),
                   Component::network,
                   Collective{kind, whole.bytes, bucket.devices, bucket.stride, rules_.layout.devices()},
                   {gathers ? part : whole},
                   {gathers ? whole : part},
                   Output::whole,
                   beside ? 1 : 0});
  }
}

// A layer runs beside the gathering of the next one's weights and the summing of the last one's gradients,
// for which its own stand. That leaves one layer's collectives with nothing to hide them.
OpGraph ReplicatedWeights::with_collectives(OpGraph graph, bool reversed,
                                            const std::vector<Exchange>& exchanges) const {
  if (exchanges.empty() || !is_replicated_) return graph;
  const auto longest = std::ranges::max_element(
      graph.segments, {}, [](const Segment& one) { return product(one.repeats, one.ops.size()); });
  std::vector<Segment> segments;
  for (std::size_t index = 0; index < graph.segments.size(); ++index) {
    const Segment& own = graph.segments[index];
    const Layer& layer = layers_[reversed ? layers_.size() - 1 - index : index];
    const auto collectives = [&](bool beside) {
      std::vector<Operator> ops;
      for (const Exchange exchange : exchanges) add_collectives(ops, graph, layer, exchange, beside);
      return ops;
    };
    const double exposed = !overlaps() ? own.repeats : &own == &*longest ? 1 : 0;
    Segment hidden{collectives(true), own.repeats - exposed};
    hidden.ops.insert(hidden.ops.end(), own.ops.begin(), own.ops.end());
    segments.insert(segments.end(), {hidden, {own.ops, exposed}, {collectives(false), exposed}});
  }
  graph.segments = std::move(segments);
  drop_empty_segments(graph);
  return graph;
}

OpGraph ReplicatedWeights::around_forward(OpGraph forward, bool begins_step) const {
  if (rules_.zero < 3 && !(begins_step && has_first_pass())) return forward;
  return with_collectives(std::move(forward), false, {Exchange::gather});
}

OpGraph ReplicatedWeights::around_backward(OpGraph backward, bool ends_step) const {
  std::vector<Exchange> exchanges;
  if (rules_.zero == 3) exchanges.push_back(Exchange::gather);
  if (rules_.zero >= 2 || (ends_step && has_last_pass())) exchanges.push_back(Exchange::reduce);
  // Gradients that were made one by one are first copied into the buffer that is scattered.
  const bool flattens = rules_.zero >= 2 && rules_.trainer.accumulation != Accumulation::fused;
  for (std::size_t index = 0; flattens && index < layers_.size(); ++index) {
    const auto& [dense, experts] = layers_[layers_.size() - 1 - index].buckets;
    const double all = dense.parameters + experts.parameters;
    if (all == 0) continue;
    const Use from = buffer_in(backward, "gradients", Role::gradients, all, rules_.weight_dtype);
    const Use to = buffer_in(backward, "bucket", Role::gradients, all, rules_.reduce_dtype);
    backward.segments[index].ops.push_back({"gradients_flatten",
                                            Component::optimizer,
                                            RowOp{RowKind::copy, 1, to_count(all), rules_.weight_dtype},
                                            {from},
                                            {to}});
  }
  backward = with_collectives(std::move(backward), true, exchanges);
  drop_empty_segments(backward);
  return backward;
}

OpGraph ReplicatedWeights::reduction(double tied) const {
  OpGraph graph;
  for (const Layer& layer : layers_) {
    Segment& segment = graph.segments.emplace_back(Segment{{}, layer.repeats});
    if (rules_.zero < 2 && !overlaps()) add_collectives(segment.ops, graph, layer, Exchange::reduce, false);
  }
  if (tied > 0) {
    const Count stride = rules_.layout.stage_devices();
    const Use table = buffer_in(graph, "table", Role::gradients, tied, rules_.reduce_dtype);
    graph.segments.push_back({{{"embedding_gradients_all_reduce",
                                Component::network,
                                Collective{CollectiveKind::all_reduce, table.bytes, 2, stride, 2 * stride},
                                {table},
                                {table}}}});
  }
  drop_empty_segments(graph);
  return graph;
}

void ReplicatedWeights::add_update(OpGraph& graph, const Layer& layer, bool norms) const {
  const auto& [dense, experts] = layer.buckets;
  const double own = share_of(dense, 1) + share_of(experts, 1);
  if (own == 0) return;
  std::vector<Operator>& ops = graph.segments.emplace_back(Segment{{}, layer.repeats}).ops;
  const DType dtype = rules_.weight_dtype;
  const Count count = to_count(own);
  const Use gradients = buffer_in(graph, "gradients", Role::gradients, own, rules_.gradient_dtype);
  if (norms) {
    ops.push_back({"gradient_norm",
                   Component::optimizer,
                   gradient_norm(count, dtype),
                   {gradients},
                   {buffer_in(graph, "norm", Role::activations, 1, DType::fp32)}});
    return;
  }
  const Use weights = buffer_in(graph, "weights", Role::weights, own, dtype);
  if (rules_.optimizer == Optimizer::sgd) {
    ops.push_back({"sgd", Component::optimizer, sgd(count, dtype), {gradients, weights}, {weights}});
  } else {
    const Use state =
        buffer_in(graph, "state", Role::optimizer, (bits_of(dtype) < 32 ? 3 : 2) * own, DType::fp32);
    ops.push_back({"adamw", Component::optimizer, adamw(count, dtype), {gradients, state}, {weights, state}});
  }
  if ((rules_.zero == 1 || rules_.zero == 2) && !overlaps())
    add_collectives(ops, graph, layer, Exchange::gather, false);
  if (const Bytes narrow = dense.narrow + experts.narrow) {
    const double all = dense.parameters + experts.parameters;
    ops.push_back({"weights_cast",
                   Component::optimizer,
                   RowOp{RowKind::relu, 1, to_count(all), dtype, {RowKind::quantize}},
                   {buffer_in(graph, "all", Role::weights, all, dtype)},
                   {buffer_in(graph, "narrow", Role::weights, narrow.value, DType::fp8)}});
  }
}

OpGraph ReplicatedWeights::update(bool sums_norms) const {
  OpGraph graph;
  if (rules_.trainer.clips) {
    for (const Layer& layer : layers_) add_update(graph, layer, true);
    const Layout& layout = rules_.layout;
    // Replicas that shard nothing have the same norm already.
    const Count devices = rules_.zero == 0 ? layout.tp * layout.pp : layout.devices();
    if (sums_norms && devices > 1) {
      const Use norm = buffer_in(graph, "norm", Role::activations, 1, DType::fp32);
      graph.segments.push_back({{{"norm_all_reduce",
                                  Component::network,
                                  Collective{CollectiveKind::all_reduce, norm.bytes, devices, 1, devices},
                                  {norm},
                                  {norm}}}});
    }
  }
  for (const Layer& layer : layers_) add_update(graph, layer, false);
  return graph;
}

MemoryUse ReplicatedWeights::state() const {
  const Bytes weight = element_size(rules_.weight_dtype);
  const Bytes moments = rules_.optimizer == Optimizer::adamw ? 2 * kAccumulator : Bytes{};
  const Bytes master = moments && weight < kAccumulator ? kAccumulator : Bytes{};
  // FSDP with FP32 gradients shards the master weights themselves.
  const bool shards_master = rules_.zero == 3 && master && rules_.gradient_dtype == DType::fp32;
  const bool has_copy =
      rules_.trainer.accumulation == Accumulation::buffered && rules_.gradient_dtype != rules_.weight_dtype;
  MemoryUse use;
  for (const auto& [buckets, repeats] : layers_) {
    for (const Bucket& bucket : buckets) {
      use.weights += ((shards_master ? master : weight) * share_of(bucket, 3) +
                      (rules_.zero < 3 ? bucket.narrow : Bytes{})) *
                     repeats;
      use.gradients += (element_size(rules_.gradient_dtype) + (has_copy ? weight : Bytes{})) *
                       share_of(bucket, 2) * repeats;
      use.optimizer += (moments + (shards_master ? Bytes{} : master)) * share_of(bucket, 1) * repeats;
    }
  }
  return use;
}

// The layer that runs, and the one that is fetched or scattered beside it.
MemoryUse ReplicatedWeights::gathered() const {
  double largest = 0;
  for (const auto& [buckets, repeats] : layers_) {
    double own = 0;
    for (const Bucket& bucket : buckets) own += bucket.devices > 1 ? bucket.parameters : 0;
    largest = std::max(largest, own * std::min(repeats, 2.0));
  }
  return {.weights = rules_.zero == 3 ? element_size(rules_.weight_dtype) * largest : Bytes{},
          .gradients = rules_.zero >= 2 ? element_size(rules_.reduce_dtype) * largest : Bytes{}};
}

}  // namespace tilesim
