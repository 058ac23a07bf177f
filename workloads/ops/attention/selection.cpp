#include "workloads/ops/attention/selection.hpp"

#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {
namespace {

constexpr Bytes kScore{4};
constexpr Bytes kKeyIndex{4};

// One block selects from a row, so a long row is first cut into pieces that each put forward their best.
void add_top_k(Chain& chain, Use scores, Count rows, Count kept, const Use& chosen) {
  const Count piece = std::max<Count>(32768, 16 * kept);
  Count cols = to_count(scores.bytes / kScore / as_double(rows));
  while (cols > 2 * piece) {
    const Count pieces = ceil_div(cols, piece);
    const Use best = chain.temporary((kScore + kKeyIndex) * product(rows, pieces, kept));
    chain.add("top_k", RowOp{RowKind::top_k, rows * pieces, ceil_div(cols, pieces), DType::fp32}, {scores},
              {best});
    scores = best;
    cols = pieces * kept;
  }
  chain.add("top_k", RowOp{RowKind::top_k, rows, cols, DType::fp32}, {scores}, {chosen});
}

}  // namespace

Use add_selector(Chain& chain, const Operator& op) {
  const auto& shape = op.attributes.as<Attention>();
  const Selector& selector = shape.pattern->selector;
  const Count block = shape.pattern->block;
  // Scoring is attention without values, in which all heads share a key.
  Attention scoring{.heads = selector.heads,
                    .kv_heads = 1,
                    .head_dim = selector.width,
                    .causal = false,
                    .dtype = shape.dtype,
                    .kv_dtype = shape.kv_dtype,
                    .absorbed = true};
  Count rows = 0;
  double pairs = 0;
  double summaries = 0;
  for (const Sequences& sequences : shape.sequences) {
    const Sequences scored = scored_by(shape, sequences);
    if (scored.q_len == 0) continue;
    scoring.sequences.push_back(scored);
    rows += scored.count * scored.q_len;
    pairs += product(scored.count, scored.q_len, scored.kv_len);
    summaries += product(scored.count, ceil_div(sequences.kv_len, block));
  }
  if (rows == 0) return {};
  const bool named = op.reads.size() >= 4;
  const Use queries{named ? op.reads[op.reads.size() - 2].tensor : kUnseen,
                    element_size(shape.dtype) * product(rows, selector.heads, selector.width)};
  const Use cache{named ? op.reads.back().tensor : kUnseen,
                  element_size(shape.kv_dtype) * summaries * as_double(selector.width)};
  const Use scores = chain.temporary(kScore * pairs);
  chain.add("index", std::move(scoring), {queries, cache}, {scores});
  const Use chosen = chain.temporary(kKeyIndex * product(rows, selector.keys / block));
  add_top_k(chain, scores, rows, selector.keys / block, chosen);
  return chosen;
}

// Queries that choose different keys cannot share a tile, so each is a decoding sequence of its own.
std::vector<Sequences> add_gathered_attention(Chain& chain, const Operator& op, const Use& chosen) {
  const auto& shape = op.attributes.as<Attention>();
  const Count kept = shape.pattern->selector.keys;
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
    chain.add(
        "attention", std::move(part),
        {{op.reads[0].tensor, op.reads[0].bytes * share},
         {op.reads[1].tensor, element_size(shape.kv_dtype) * keys * product(shape.kv_heads, kv_width(shape))},
         {chosen.tensor, kKeyIndex * product(queries, kept / shape.pattern->block)}},
        {{op.writes[0].tensor, op.writes[0].bytes * share}});
  }
  return unselected;
}

}  // namespace tilesim
