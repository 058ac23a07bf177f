// Multi-head latent attention, which caches one compressed vector a token, and one rotary key for all heads.

#include "workloads/models/attention_parts.hpp"
#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {

namespace {

// One use where the two adjoin in one tensor.
Uses joined(const Use& first, const Use& second) {
  if (first.tensor != second.tensor || first.offset + first.bytes != second.offset) return {first, second};
  return {part_of(first, {}, first.bytes + second.bytes)};
}

class LatentAttention {
 public:
  LatentAttention(Builder& builder, Count window)
      : builder_(builder),
        model_(builder.model),
        latent_(model_.latent),
        format_(builder.format_of(Matrix::kv_up)),
        window_(window),
        plain_dim_(model_.head_dim - latent_.rope_dim),
        cached_dim_(latent_.kv_rank + latent_.rope_dim),
        cache_(builder, window, cached_dim_) {}

  Use add(const Use& input) {
    project(input);
    index_ = latent_.q_rank > 0 ? add_index(builder_, window_, input, query_latent_, latent_.q_rank)
                                : add_index(builder_, window_, input, input, model_.hidden);
    expansion_ = builder_.weights(
        "kv_up_proj", {latent_.kv_rank, heads_of(model_.heads, plain_dim_ + latent_.v_dim)}, format_);
    std::vector<Sequences> prefills;
    std::vector<Sequences> decodes;
    const auto pattern = pattern_of(builder_, window_);
    for (const Sequences& equal : builder_.sequences) {
      // A query that chooses its own keys gathers their latents, as a decoding one reads them.
      const bool chooses =
          pattern && pattern->form == AttentionPattern::Form::top_k && equal.kv_len > attended_keys(*pattern);
      (equal.q_len == 1 || chooses || absorbing_pays(equal) ? decodes : prefills).push_back(equal);
    }
    const Use attended = builder_.activations("attended", heads_of(model_.heads, latent_.v_dim));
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
    return cached > 0 && visible_pairs(core, sequences) * as_double(wider) <
                             product(cached, latent_.kv_rank, plain_dim_ + latent_.v_dim);
  }

  // The down-projection's output is Q or its latent, then the rotary key, then the KV latent.
  void project(const Use& input) {
    const Dim q_width = heads_of(model_.heads, model_.head_dim);
    const Dim q_down = latent_.q_rank > 0 ? Dim(latent_.q_rank) : q_width;
    const Use down = builder_.activations("qkv", q_down + cached_dim_);
    queries_ = front_of(down, builder_.bytes_of(q_down));
    fresh_ = back_of(down, builder_.bytes_of(cached_dim_));
    const std::array<Projection, 2> layers{
        {{"q_proj", q_down, latent_.q_rank > 0 ? Matrix::q_down : Matrix::q},
         {"kv_proj", cached_dim_, Matrix::kv_down}}};
    builder_.linears(
        "qkv_proj", layers,
        {model_.hidden, q_down + cached_dim_, builder_.format_of(Matrix::kv_down), model_.bias.qkv}, input,
        down);
    if (latent_.q_rank > 0) {
      builder_.norm("q_norm", queries_, queries_, latent_.q_rank);
      query_latent_ = queries_;
      queries_ = builder_.linear("q_up_proj", {q_down, q_width, builder_.format_of(Matrix::q)}, queries_);
    }
    const Use compressed = back_of(fresh_, builder_.bytes_of(latent_.kv_rank));
    builder_.norm("kv_norm", compressed, compressed, latent_.kv_rank);
    const Uses turned = joined(back_of(queries_, builder_.bytes_of(model_.heads * latent_.rope_dim)),
                               front_of(fresh_, builder_.bytes_of(latent_.rope_dim)));
    if (model_.positions == Positions::rotary)
      builder_.row_op("rope", RowKind::rope, (model_.heads + 1) * latent_.rope_dim, turned, turned);
    if (builder_.step.phase == Phase::train) return;
    builder_.row_op("kv_write", RowKind::kv_write, cached_dim_, {fresh_},
                    {cache_.of(as_double(builder_.tokens))});
  }

  Bytes bytes_of(Count rows, Count width) const { return builder_.bytes_of(rows, width); }

  // Every visible token's latent becomes a key and a value for each head, and the rotary key is copied in.
  void add_expanded(std::vector<Sequences> sequences, const Use& attended) {
    const Count tokens = tokens_in(sequences);
    Attention core = core_of(builder_, window_, std::move(sequences));
    core.v_dim = latent_.v_dim;
    core.latent = true;
    core.kv_dtype = core.dtype;
    const auto keys = static_cast<Count>(keys_in(core));
    const auto copy_of = [&](Count cols) {
      return RowOp{RowKind::copy, keys, cols, builder_.precision.plain.dtype};
    };
    Use source = fresh_;
    if (keys > tokens) {
      source = builder_.activations("kv_gather.out", keys, cached_dim_);
      builder_.add("kv_gather", copy_of(cached_dim_), {cache_.of(as_double(keys))}, {source});
    }
    const Count up_width = model_.heads * (plain_dim_ + latent_.v_dim);
    const Count rope_width = model_.heads * latent_.rope_dim;
    const Use expanded =
        builder_.activations("expanded_kv", keys, heads_of(model_.heads, model_.head_dim + latent_.v_dim));
    builder_.add("kv_up_proj", Gemm{1, keys, up_width, latent_.kv_rank, format_.dtype, format_.weight_dtype},
                 {back_of(source, bytes_of(keys, latent_.kv_rank)), expansion_},
                 {front_of(expanded, bytes_of(keys, up_width))});
    builder_.add("k_concat", copy_of(rope_width), {front_of(source, bytes_of(keys, latent_.rope_dim))},
                 {back_of(expanded, bytes_of(keys, rope_width))});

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
    const Use queries = builder_.activations("q_absorb.out", tokens, heads_of(heads, cached_dim_));
    const Use mixed = builder_.activations("attended_latent", tokens, heads_of(heads, latent_.kv_rank));
    const Use visible = cache_.of(keys_in(core));
    builder_.add(
        "q_absorb", Gemm{heads, tokens, latent_.kv_rank, plain_dim_, format_.dtype, format_.weight_dtype},
        {front_of(queries_, bytes_of(tokens, heads * plain_dim_)), front_of(expansion_, key_weights)},
        {front_of(queries, mixed.bytes)});
    Uses reads{queries, visible};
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
  LinearFormat format_;  // of the expansion
  Count window_;
  Count plain_dim_;  // of a head's query and key, without the rotary part
  Count cached_dim_;
  KvCache cache_;
  Use queries_;
  Use query_latent_;
  Uses index_;
  Use fresh_;  // the new tokens' cache entries
  Use expansion_;
};

}  // namespace

Use add_latent_attention(Builder& builder, Count window, const Use& input) {
  return LatentAttention(builder, window).add(input);
}

}  // namespace tilesim
