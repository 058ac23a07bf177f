// A layer's attention, from its projections to its output.
#include <algorithm>

#include "workloads/graph/builder.hpp"
#include "workloads/graph/pattern.hpp"

namespace tilesim {
namespace {

// One use where the two adjoin in one tensor.
std::vector<Use> joined(const Use& first, const Use& second) {
  if (first.tensor != second.tensor || first.offset + first.bytes != second.offset) return {first, second};
  return {part_of(first, {}, first.bytes + second.bytes)};
}

Use front_of(const Use& whole, Bytes bytes) { return part_of(whole, {}, bytes); }
Use back_of(const Use& whole, Bytes bytes) { return part_of(whole, whole.bytes - bytes, bytes); }

double keys_in(const Attention& attention) {
  double keys = 0;
  for (const Sequences& equal : attention.sequences)
    keys += product(equal.count, visible_keys(attention, equal));
  return keys;
}

// A layer with a window of its own keeps that.
std::shared_ptr<const AttentionPattern> pattern_of(const Builder& builder, Count window) {
  return window > 0 ? nullptr : builder.step.pattern;
}

// A windowed layer's cache is a ring. A prefill longer than the window passes more through it than it holds.
class KvCache {
 public:
  KvCache(Builder& builder, Count window, Count width)
      : token_(element_size(builder.precision.kv_dtype) * product(width)) {
    if (const auto pattern = pattern_of(builder, window)) window = kept_keys(*pattern);
    const bool ring = window > 0 && builder.step.kv_reserve == KvReserve::window;
    double kept = 0;
    for (const Sequences& equal : builder.sequences) {
      kept += product(equal.count, ring ? std::min(window, equal.kv_len) : equal.kv_len);
    }
    whole_ = builder.graph.add_tensor("kv_cache", Role::kv_cache, kept * product(width),
                                      element_size(builder.precision.kv_dtype));
  }

  Use of(double tokens) const { return front_of(whole_, token_ * tokens); }

 private:
  Bytes token_;
  Use whole_;
};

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

// What a top-k selector reads: queries of its own, and a cache with one small key for each block of tokens.
// Every device of a tensor-parallel group has all of it, since all must choose the same keys.
std::vector<Use> add_index(Builder& builder, Count window, const Use& input, const Use& query_source,
                           Count query_width) {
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
                               kept * product(selector.width), element_size(builder.precision.kv_dtype));
  builder.row_op("index_write", RowKind::kv_write, selector.width,
                 {front_of(keys, builder.bytes_of(selector.width))},
                 {front_of(cache, cache.bytes * (written / kept))});
  return {queries, cache};
}

std::string_view core_name(Count window) { return window > 0 ? "window_attention" : "attention"; }

// Q, K and V lie in that order in one tensor, whether one GEMM writes it or three.
Use project_qkv(Builder& builder, const Use& input) {
  const Model& model = builder.model;
  const LinearFormat format = builder.precision.format_of(Module::attention);
  const Count q_width = model.heads * model.head_dim;
  const Count k_width = model.kv_heads * model.head_dim;
  const Use qkv = builder.activations("qkv", q_width + 2 * k_width);
  Bytes written;
  const auto project = [&](std::string_view name, Count width) {
    builder.linear(name, {model.hidden, width, format, model.bias.qkv}, input,
                   part_of(qkv, written, builder.bytes_of(width)));
    written += builder.bytes_of(width);
  };
  if (builder.merged_projections) {
    project("qkv_proj", q_width + 2 * k_width);
  } else {
    project("q_proj", q_width);
    project("k_proj", k_width);
    project("v_proj", k_width);
  }
  return qkv;
}

Use add_multi_head(Builder& builder, Count window, const Use& input) {
  const Model& model = builder.model;
  const Count q_width = model.heads * model.head_dim;
  const Count k_width = model.kv_heads * model.head_dim;
  const Use qkv = project_qkv(builder, input);
  const Use queries = front_of(qkv, builder.bytes_of(q_width));
  Use keys_and_values = back_of(qkv, builder.bytes_of(2 * k_width));

  if (model.qk_norm != QkNorm::none) {
    const Use both = front_of(qkv, builder.bytes_of(q_width + k_width));
    builder.norm("qk_norm", {both}, {both}, model.head_dim, model.heads + model.kv_heads,
                 model.qk_norm == QkNorm::head ? 2 * model.head_dim : q_width + k_width);
  }
  if (model.positions == Positions::rotary) {
    // The rotated parts of Q and K are counted as lying next to each other.
    const auto rotated =
        std::max<Count>(1, static_cast<Count>(product(model.head_dim) * model.rotary_share + 1e-6));
    const Count width = (model.heads + model.kv_heads) * rotated;
    const Use turned =
        part_of(qkv, builder.bytes_of(q_width - model.heads * rotated), builder.bytes_of(width));
    builder.row_op("rope", RowKind::rope, width, {turned}, {turned});
  }

  Attention core = core_of(builder, window, builder.sequences);
  if (model.encoder) {
    core.dtype = core.kv_dtype = builder.precision.plain.dtype;
  } else {
    const KvCache cache(builder, window, 2 * k_width);
    builder.row_op("kv_write", RowKind::kv_write, 2 * k_width, {keys_and_values},
                   {cache.of(product(builder.tokens))});
    keys_and_values = cache.of(keys_in(core));
  }
  std::vector<Use> reads{queries, keys_and_values};
  if (model.attention_sinks)
    reads.push_back(builder.plain_weights("attention", "sinks", product(model.heads)));
  for (const Use& use : add_index(builder, window, input, input, model.hidden)) reads.push_back(use);
  const Use attended = builder.activations("attended", q_width);
  builder.add(core_name(window), std::move(core), std::move(reads), {attended});
  return attended;
}

// Multi-head latent attention caches one compressed vector a token, and one rotary key that all heads share.
class LatentAttention {
 public:
  LatentAttention(Builder& builder, Count window)
      : builder_(builder),
        model_(builder.model),
        latent_(model_.latent),
        format_(builder.precision.format_of(Module::attention)),
        window_(window),
        plain_dim_(model_.head_dim - latent_.rope_dim),
        cached_dim_(latent_.kv_rank + latent_.rope_dim),
        cache_(builder, window, cached_dim_) {}

  Use add(const Use& input) {
    project(input);
    index_ = latent_.q_rank > 0 ? add_index(builder_, window_, input, query_latent_, latent_.q_rank)
                                : add_index(builder_, window_, input, input, model_.hidden);
    expansion_ = builder_.weights(
        "kv_up_proj", product(latent_.kv_rank, model_.heads, plain_dim_ + latent_.v_dim), format_);
    std::vector<Sequences> prefills;
    std::vector<Sequences> decodes;
    for (const Sequences& equal : builder_.sequences) {
      // A query that chooses its own keys gathers their latents, as a decoding one reads them.
      const bool chooses = !index_.empty() && equal.kv_len > builder_.step.pattern->selector.keys;
      (equal.q_len == 1 || chooses || absorbing_pays(equal) ? decodes : prefills).push_back(equal);
    }
    const Use attended = builder_.activations("attended", model_.heads * latent_.v_dim);
    const std::string_view decode_name = prefills.empty() ? core_name(window_) : "absorbed_attention";
    if (!prefills.empty()) add_expanded(std::move(prefills), attended);
    if (!decodes.empty()) add_absorbed(decode_name, std::move(decodes), attended);
    return attended;
  }

 private:
  // Absorbed, each pair of a query and a key is wider. Expanded, each cached key is projected again.
  bool absorbing_pays(const Sequences& sequences) const {
    const Attention core = core_of(builder_, window_, {sequences});
    const Count wider = cached_dim_ + latent_.kv_rank - model_.head_dim - latent_.v_dim;
    const Count cached = visible_keys(core, sequences) - sequences.q_len;
    return cached > 0 && visible_pairs(core, sequences) * product(wider) <
                             product(cached, latent_.kv_rank, plain_dim_ + latent_.v_dim);
  }

  // The down-projection's output is Q or its latent, then the rotary key, then the KV latent.
  void project(const Use& input) {
    const Count q_width = model_.heads * model_.head_dim;
    const Count q_down = latent_.q_rank > 0 ? latent_.q_rank : q_width;
    const Use down = builder_.activations("qkv", q_down + cached_dim_);
    queries_ = front_of(down, builder_.bytes_of(q_down));
    fresh_ = back_of(down, builder_.bytes_of(cached_dim_));
    if (builder_.merged_projections) {
      builder_.linear("qkv_proj", {model_.hidden, q_down + cached_dim_, format_, model_.bias.qkv}, input,
                      down);
    } else {
      builder_.linear("q_proj", {model_.hidden, q_down, format_, model_.bias.qkv}, input, queries_);
      builder_.linear("kv_proj", {model_.hidden, cached_dim_, format_, model_.bias.qkv}, input, fresh_);
    }
    if (latent_.q_rank > 0) {
      builder_.norm("q_norm", queries_, queries_, q_down);
      query_latent_ = queries_;
      queries_ = builder_.linear("q_up_proj", {q_down, q_width, format_}, queries_);
    }
    const Use compressed = back_of(fresh_, builder_.bytes_of(latent_.kv_rank));
    builder_.norm("kv_norm", compressed, compressed, latent_.kv_rank);
    const std::vector<Use> turned =
        joined(back_of(queries_, builder_.bytes_of(model_.heads * latent_.rope_dim)),
               front_of(fresh_, builder_.bytes_of(latent_.rope_dim)));
    builder_.row_op("rope", RowKind::rope, (model_.heads + 1) * latent_.rope_dim, turned, turned);
    builder_.row_op("kv_write", RowKind::kv_write, cached_dim_, {fresh_},
                    {cache_.of(product(builder_.tokens))});
  }

  Bytes bytes_of(Count rows, Count width) const {
    return element_size(builder_.precision.plain.dtype) * product(rows, width);
  }

  // Every visible token's latent becomes a key and a value for each head, and the rotary key is copied in.
  void add_expanded(std::vector<Sequences> sequences, const Use& attended) {
    const Count tokens = tokens_in(sequences);
    Attention core = core_of(builder_, window_, std::move(sequences));
    core.v_dim = latent_.v_dim;
    core.latent = true;
    core.kv_dtype = core.dtype;
    const auto keys = static_cast<Count>(keys_in(core));
    Use source = fresh_;
    if (keys > tokens) {
      source = builder_.activations("kv_gather.out", keys, cached_dim_);
      builder_.row_op("kv_gather", RowKind::copy, cached_dim_, {cache_.of(product(keys))}, {source}).rows =
          keys;
    }
    const Count up_width = model_.heads * (plain_dim_ + latent_.v_dim);
    const Count rope_width = model_.heads * latent_.rope_dim;
    const Use expanded = builder_.activations("expanded_kv", keys, up_width + rope_width);
    builder_.add("kv_up_proj", Gemm{1, keys, up_width, latent_.kv_rank, format_.dtype, format_.weight_dtype},
                 {back_of(source, bytes_of(keys, latent_.kv_rank)), expansion_},
                 {front_of(expanded, bytes_of(keys, up_width))});
    RowOp& copy = builder_.row_op("k_concat", RowKind::copy, rope_width,
                                  {front_of(source, bytes_of(keys, latent_.rope_dim))},
                                  {back_of(expanded, bytes_of(keys, rope_width))});
    copy.rows = keys;
    const Use read = front_of(expanded, element_size(core.kv_dtype) * product(keys, up_width + rope_width));
    builder_.add(core_name(window_), std::move(core),
                 {front_of(queries_, bytes_of(tokens, model_.heads * model_.head_dim)), read},
                 {front_of(attended, bytes_of(tokens, model_.heads * latent_.v_dim))});
  }

  // The expansion is applied to the query and to the output, so all heads read the cache as one KV head.
  void add_absorbed(std::string_view name, std::vector<Sequences> sequences, const Use& attended) {
    const Count tokens = tokens_in(sequences);
    const Count heads = model_.heads;
    Attention core = core_of(builder_, window_, std::move(sequences));
    core.kv_heads = 1;
    core.head_dim = cached_dim_;
    core.v_dim = latent_.kv_rank;
    core.latent = core.absorbed = true;
    const Bytes key_weights = format_.weight_size * product(heads, plain_dim_, latent_.kv_rank);
    const Use queries = builder_.activations("q_absorb.out", tokens, heads * cached_dim_);
    const Use mixed = builder_.activations("attended_latent", tokens, heads * latent_.kv_rank);
    const Use visible = cache_.of(keys_in(core));
    builder_.add(
        "q_absorb", Gemm{heads, tokens, latent_.kv_rank, plain_dim_, format_.dtype, format_.weight_dtype},
        {front_of(queries_, bytes_of(tokens, heads * plain_dim_)), front_of(expansion_, key_weights)},
        {front_of(queries, mixed.bytes)});
    std::vector<Use> reads{queries, visible};
    reads.insert(reads.end(), index_.begin(), index_.end());
    builder_.add(name, std::move(core), std::move(reads), {mixed});
    builder_.add("v_absorb",
                 Gemm{heads, tokens, latent_.v_dim, latent_.kv_rank, format_.dtype, format_.weight_dtype},
                 {mixed, back_of(expansion_, expansion_.bytes - key_weights)},
                 {back_of(attended, bytes_of(tokens, heads * latent_.v_dim))});
  }

  Builder& builder_;
  const Model& model_;
  const Latent& latent_;
  LinearFormat format_;
  Count window_;
  Count plain_dim_;  // of a head's query and key, without the rotary part
  Count cached_dim_;
  KvCache cache_;
  Use queries_;
  Use query_latent_;
  std::vector<Use> index_;
  Use fresh_;  // the new tokens' cache entries
  Use expansion_;
};

}  // namespace

void add_attention(Builder& builder, Count window, const Use& input, const Use& output) {
  const Model& model = builder.model;
  builder.component = Component::attention;
  window = core_of(builder, window, builder.sequences).window;  // a pattern may be just a window
  const bool latent = model.latent.kv_rank > 0;
  const Use attended =
      latent ? LatentAttention(builder, window).add(input) : add_multi_head(builder, window, input);
  builder.linear("o_proj",
                 {model.heads * (latent ? model.latent.v_dim : model.head_dim), model.hidden,
                  builder.precision.format_of(Module::attention), model.bias.output},
                 attended, output);
}

}  // namespace tilesim
