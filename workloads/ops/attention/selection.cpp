#include "workloads/ops/attention/selection.hpp"

#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/sparse/sparse.hpp"

namespace tilesim {
namespace {

// The prompts or the decodes of a batch, as equal sequences of their mean size.
struct Choosers {
  Count sequences = 0;
  double queries = 0;
  double pairs = 0;      // of a query and a block of keys
  double summaries = 0;  // of blocks of keys

  Scored scored() const {
    const Count q_len = to_count(queries / as_double(sequences));
    return {sequences, q_len, to_count(pairs / queries) + (q_len - 1) / 2};
  }
};

Choosers choosers_in(const Attention& shape, bool decoding) {
  Choosers all;
  for (const Sequences& sequences : shape.sequences) {
    const Sequences scored = scored_by(shape, sequences);
    if (scored.q_len == 0 || (sequences.q_len == 1) != decoding) continue;
    all.sequences += scored.count;
    all.queries += product(scored.count, scored.q_len);
    all.pairs += product(scored.count, scored.q_len, scored.kv_len);
    all.summaries += product(scored.count, ceil_div(sequences.kv_len, shape.pattern->block));
  }
  return all;
}

}  // namespace

Use add_selector(Chain& chain, const Operator& op) {
  const auto& shape = op.attributes.as<Attention>();
  const Selector& selector = shape.pattern->selector;
  const Count kept = selector.keys / shape.pattern->block;
  const DType dtype = selector.dtype.value_or(shape.dtype);
  const bool named = op.reads.size() >= 4;
  Use chosen = chain.temporary({});
  for (const bool decoding : {false, true}) {
    const Choosers rows = choosers_in(shape, decoding);
    const Use lists{chosen.tensor, kKeyIndex * rows.queries * as_double(kept)};
    chosen.bytes += lists.bytes;
    if (rows.sequences == 0 || selector.heads == 0) continue;
    const Use queries{named ? op.reads[op.reads.size() - 2].tensor : kUnseen,
                      element_size(dtype) * rows.queries * product(selector.heads, selector.width)};
    const Use cache{
        named ? op.reads.back().tensor : kUnseen,
        element_size(selector.dtype.value_or(shape.kv_dtype)) * rows.summaries * as_double(selector.width)};
    const Use scores = chain.temporary(kScore * rows.pairs);
    chain.add("index", index_scores(rows.scored(), selector.heads, selector.width, decoding, dtype),
              {queries, cache}, {scores});
    chain.add("top_k", top_k_of(rows.scored(), kept, decoding), {scores}, {lists});
  }
  return chosen;
}

// Queries that choose different keys cannot share a tile, so each is a decoding sequence of its own. Latent
// attention has a kernel for prompts, which never splits a query's keys.
std::vector<Sequences> add_gathered_attention(Chain& chain, const Operator& op, const Use& chosen,
                                              const Stack& stack) {
  const auto& shape = op.attributes.as<Attention>();
  const Count kept = attended_keys(*shape.pattern);
  std::vector<Sequences> unselected;
  double tokens = 0;
  for (const Sequences& each : shape.sequences) {
    tokens += product(each.count, each.q_len);
    const Count choosing = scored_by(shape, each).q_len;
    if (choosing < each.q_len)
      unselected.push_back({each.count, each.q_len - choosing, each.kv_len - choosing});
  }
  for (const bool decoding : {false, true}) {
    Count queries = 0;
    Count pool = 0;
    double keys = 0;
    for (const Sequences& each : shape.sequences) {
      const Count choosing = scored_by(shape, each).q_len;
      if (choosing == 0 || (each.q_len == 1) != decoding) continue;
      queries += each.count * choosing;
      pool = std::max(pool, each.kv_len - choosing / 2);
      keys += product(each.count, visible_keys(shape, {1, choosing, each.kv_len}));
    }
    if (queries == 0) continue;
    Attention part = shape;
    part.sequences = {{queries, 1, kept}};
    part.pattern = std::make_shared<const AttentionPattern>(
        AttentionPattern{.form = AttentionPattern::Form::gathered, .pool = pool});
    const double share = as_double(queries) / tokens;
    const bool own_kernel = !decoding && shape.absorbed && shape.kv_heads == 1 && !stack.free_of_rules;
    const Attributes kernel = own_kernel
                                  ? Attributes(sparse_mla(choosers_in(shape, false).scored(), shape.heads,
                                                          kept, shape.v_dim, shape.head_dim - shape.v_dim,
                                                          activation_type(shape.dtype), shape.kv_dtype))
                                  : Attributes(std::move(part));
    chain.add(
        "attention", kernel,
        {{op.reads[0].tensor, op.reads[0].bytes * share},
         {op.reads[1].tensor, element_size(shape.kv_dtype) * keys * product(shape.kv_heads, kv_width(shape))},
         {chosen.tensor, kKeyIndex * product(queries, shape.pattern->selector.keys / shape.pattern->block)}},
        {{op.writes[0].tensor, op.writes[0].bytes * share}});
  }
  return unselected;
}

}  // namespace tilesim
