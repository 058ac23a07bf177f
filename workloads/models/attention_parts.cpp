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

std::shared_ptr<const AttentionPattern> pattern_of(const Builder& builder, Count window) {
  const Indexer& indexer = builder.model.indexer;
  if (window > 0) return nullptr;
  if (builder.step.pattern || indexer.top_k == 0) return builder.step.pattern;
  const Selector selector{indexer.top_k, builder.kind.indexes ? indexer.heads : 0, indexer.head_dim,
                          builder.precision.index_dtype};
  return std::make_shared<const AttentionPattern>(
      AttentionPattern{.form = AttentionPattern::Form::top_k, .selector = selector});
}

// Engines run each chunk of a sequence as a sequence of its own.
static std::vector<Sequences> in_chunks(const std::vector<Sequences>& sequences, Count chunk) {
  std::vector<Sequences> pieces;
  for (const auto& [count, q_len, kv_len] : sequences) {
    const Count cached = (kv_len - q_len) % chunk;
    const Count first = std::min(q_len, chunk - cached);
    const Count whole = (q_len - first) / chunk;
    const Count last = (q_len - first) % chunk;
    pieces.push_back({count, first, cached + first});
    if (whole > 0) pieces.push_back({count * whole, chunk, chunk});
    if (last > 0) pieces.push_back({count, last, last});
  }
  return pieces;
}

Attention core_of(const Builder& builder, Count window, std::vector<Sequences> sequences) {
  const Model& model = builder.model;
  const bool chunks = window > 0 && model.window_chunks && builder.step.window < 0 && builder.kind.window > 0;
  const Count head_dim = head_dim_of(model, builder.kind);
  return simplified({.sequences = chunks ? in_chunks(sequences, window) : std::move(sequences),
                     .heads = model.heads,
                     .kv_heads = kv_heads_of(model, builder.kind),
                     .head_dim = head_dim,
                     .v_dim = head_dim,
                     .causal = !model.encoder,
                     .window = chunks ? 0 : window,
                     .dtype = builder.precision.attention_dtype,
                     .kv_dtype = builder.precision.kv_dtype,
                     .algorithm = builder.step.attention,
                     .queries_scaled = model.queries_scaled,
                     .fp32_softmax = model.fp32_softmax,
                     .pattern = pattern_of(builder, window)});
}

Uses add_index(Builder& builder, Count window, const Use& input, const Use& query_source, Count query_width) {
  const auto pattern = pattern_of(builder, window);
  if (!pattern || pattern->form != AttentionPattern::Form::top_k || pattern->selector.heads == 0) return {};
  const Selector& selector = pattern->selector;
  const Count width = selector.heads * selector.width;
  Use queries =
      builder.linear("index_q_proj", {query_width, width, builder.format_of(Matrix::index_q)}, query_source);
  // A key, and the weight of each head in a query's score.
  const Use keys = builder.linear(
      "index_k_proj",
      {builder.model.hidden, selector.width + selector.heads, builder.format_of(Matrix::index_k)}, input);
  const Use key = front_of(keys, builder.bytes_of(selector.width));
  if (!builder.step.pattern) {
    builder.add("index_k_norm",
                RowOp{RowKind::layernorm, builder.tokens, selector.width, builder.precision.plain.dtype},
                {key, builder.plain_weights("index_k_norm", "weight", {2 * selector.width})}, {key});
    builder.row_op("index_rope", RowKind::rope, width, {queries}, {queries});
  }
  if (selector.dtype == DType::fp8) {
    const Use narrow =
        builder.graph.add_tensor("index_queries", Role::activations, {builder.tokens, width}, DType::fp8);
    builder.row_op("index_quantize", RowKind::quantize, width, {queries}, {narrow});
    queries = narrow;
  }
  double kept = 0;
  double written = 0;
  for (const Sequences& equal : builder.sequences) {
    kept += product(equal.count, ceil_div(equal.kv_len, pattern->block));
    written += product(equal.count, ceil_div(equal.q_len, pattern->block));
  }
  const Use cache =
      builder.graph.add_tensor("index_cache", builder.model.encoder ? Role::activations : Role::kv_cache,
                               {kept, selector.width}, selector.dtype.value_or(builder.precision.kv_dtype));
  builder.row_op("index_write", RowKind::kv_write, selector.width, {key},
                 {front_of(cache, cache.bytes * (written / kept))});
  return {queries, cache};
}

KvCache::KvCache(Builder& builder, Count window, const Dim& width)
    : token_(element_size(builder.precision.kv_dtype) * width.length()) {
  Use& last = builder.last_caches[window > 0 && !builder.kind.global ? 1 : 0];
  if (builder.kind.shares_cache && last.bytes) {
    whole_ = last;
    return;
  }
  if (const auto pattern = pattern_of(builder, window)) window = kept_keys(*pattern);
  const bool ring = window > 0 && builder.step.kv_reserve == KvReserve::window;
  double kept = 0;
  for (const Sequences& equal : builder.sequences)
    kept += product(equal.count, ring ? std::min(window, equal.kv_len) : equal.kv_len);
  last = whole_ =
      builder.graph.add_tensor("kv_cache", Role::kv_cache, {kept, width}, builder.precision.kv_dtype);
}

}  // namespace tilesim
