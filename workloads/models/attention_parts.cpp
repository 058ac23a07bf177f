#include "workloads/models/attention_parts.hpp"

#include <algorithm>

#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {

double keys_in(const Attention& attention) {
  double keys = 0;
  for (const Sequences& equal : attention.sequences)
    keys += product(equal.count, visible_keys(attention, equal));
  return keys;
}

// A layer with a window of its own keeps that.
static std::shared_ptr<const AttentionPattern> pattern_of(const Builder& builder, Count window) {
  return window > 0 ? nullptr : builder.step.pattern;
}

Attention core_of(const Builder& builder, Count window, std::vector<Sequences> sequences) {
  const Model& model = builder.model;
  return simplified({.sequences = std::move(sequences),
                     .heads = model.heads,
                     .kv_heads = model.kv_heads,
                     .head_dim = model.head_dim,
                     .v_dim = model.head_dim,
                     .causal = !model.encoder,
                     .window = window,
                     .dtype = builder.precision.attention_dtype,
                     .kv_dtype = builder.precision.kv_dtype,
                     .algorithm = builder.step.attention,
                     .queries_scaled = model.queries_scaled,
                     .fp32_softmax = model.fp32_softmax,
                     .pattern = pattern_of(builder, window)});
}

Uses add_index(Builder& builder, Count window, const Use& input, const Use& query_source, Count query_width) {
  const auto pattern = pattern_of(builder, window);
  if (!pattern || pattern->form != AttentionPattern::Form::top_k) return {};
  const Selector& selector = pattern->selector;
  const LinearFormat format = builder.precision.format_of(Module::attention);
  const Use queries =
      builder.linear("index_q_proj", {query_width, selector.heads * selector.width, format}, query_source);
  // A key, and the weight of each head in a query's score.
  const Use keys =
      builder.linear("index_k_proj", {builder.model.hidden, selector.width + selector.heads, format}, input);
  double kept = 0;
  double written = 0;
  for (const Sequences& equal : builder.sequences) {
    kept += product(equal.count, ceil_div(equal.kv_len, pattern->block));
    written += product(equal.count, ceil_div(equal.q_len, pattern->block));
  }
  const Use cache =
      builder.graph.add_tensor("index_cache", builder.model.encoder ? Role::activations : Role::kv_cache,
                               {kept, selector.width}, builder.precision.kv_dtype);
  builder.row_op("index_write", RowKind::kv_write, selector.width,
                 {front_of(keys, builder.bytes_of(selector.width))},
                 {front_of(cache, cache.bytes * (written / kept))});
  return {queries, cache};
}

KvCache::KvCache(Builder& builder, Count window, const Dim& width)
    : token_(element_size(builder.precision.kv_dtype) * width.length()) {
  if (const auto pattern = pattern_of(builder, window)) window = kept_keys(*pattern);
  const bool ring = window > 0 && builder.step.kv_reserve == KvReserve::window;
  double kept = 0;
  for (const Sequences& equal : builder.sequences)
    kept += product(equal.count, ring ? std::min(window, equal.kv_len) : equal.kv_len);
  whole_ = builder.graph.add_tensor("kv_cache", Role::kv_cache, {kept, width}, builder.precision.kv_dtype);
}

}  // namespace tilesim
