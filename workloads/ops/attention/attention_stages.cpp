#include "workloads/ops/attention/attention_stages.hpp"

#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/attention/selection.hpp"
#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/rows/chain.hpp"

namespace tilesim {
namespace {

// Two batched GEMMs with the whole score matrix in memory between them, masked or not.
void add_standard_attention(Chain& chain, const Operator& op, const Sequences& sequences, const Stack& stack,
                            Caller caller) {
  const StandardAttention& style = stack.standard;
  const auto& shape = op.attributes.as<Attention>();
  const DType type = activation_type(shape.dtype);
  const Count pairs = to_count(product(sequences.count, shape.kv_heads));
  const Count rows = sequences.q_len * (shape.heads / shape.kv_heads);
  const Count keys = visible_keys(shape, sequences);
  const double scores = product(pairs, rows, keys);
  const auto operand = [&](TensorId tensor, double elements, DType stored) {
    const Use use{tensor, element_size(stored) * elements};
    // A decode step only appends to keys that are already in order. Any other copy transposes.
    const bool in_order = caller == Caller::model && sequences.q_len == 1;
    return style.copies ? chain.map("copy", in_order ? RowKind::add : RowKind::copy, elements, type, {use})
                        : use;
  };

  const Use queries = operand(op.reads[0].tensor, product(pairs, rows, shape.head_dim), type);
  const Use key_rows = operand(op.reads[1].tensor, product(pairs, keys, shape.head_dim), shape.kv_dtype);
  Use matrix = chain.temporary(element_size(type) * scores);
  chain.add("scores", Gemm{pairs, rows, keys, shape.head_dim, type, type}, {queries, key_rows}, {matrix});

  if (style.scale && !shape.queries_scaled)
    matrix = chain.map("scale", RowKind::copy, scores, type, {matrix});
  if (style.mask && (shape.causal || shape.pattern))
    matrix = chain.map("mask", RowKind::add, scores, type, {matrix});
  const bool widened = style.fp32_softmax && shape.fp32_softmax && bits_of(type) < 32;
  if (widened) matrix = chain.map("widen", RowKind::copy, scores, DType::fp32, {matrix});
  const Use weights = chain.temporary(matrix.bytes);
  chain.add("softmax",
            RowOp{RowKind::softmax, to_count(product(pairs, rows)), keys, widened ? DType::fp32 : type},
            {matrix}, {weights});
  matrix = widened ? chain.map("narrow", RowKind::copy, scores, type, {weights}) : weights;

  if (stack.training.dropout) {
    const Use dropped = chain.temporary(matrix.bytes);
    chain.add("dropout", RowOp{RowKind::gelu, 1, to_count(scores), type}, {matrix},
              {dropped, chain.temporary(Bytes{scores})});
    matrix = dropped;
  }
  // The values lie beside the keys, so reading the keys has not brought them in.
  const TensorId values = shape.absorbed ? op.reads[1].tensor : kUnseen;
  const Use value_rows = operand(values, product(pairs, keys, shape.v_dim), shape.kv_dtype);
  chain.add("values", Gemm{pairs, rows, shape.v_dim, keys, type, type}, {matrix, value_rows},
            {{op.writes[0].tensor, element_size(type) * product(pairs, rows, shape.v_dim)}});
}

// Engines run the decoding sequences of a mixed batch in one kernel, and the prefilling ones in another.
void add_stages(Chain& chain, const Operator& op, const Stack& stack, Caller caller) {
  const auto& shape = op.attributes.as<Attention>();
  if (shape.algorithm == AttentionAlgorithm::standard) {
    for (const Sequences& sequences : shape.sequences)
      add_standard_attention(chain, op, sequences, stack, caller);
    return;
  }
  const auto decodes = [](const Sequences& each) { return each.q_len == 1; };
  if (!shape.sequences.empty() && std::ranges::all_of(shape.sequences, decodes)) {
    chain.add("attention", op.attributes, {op.reads[0], op.reads[1]}, {op.writes[0]});
    return;
  }
  const auto sum = [&](const std::vector<Sequences>& some, bool keys) {
    double total = 0;
    for (const Sequences& each : some)
      total += product(each.count, keys ? visible_keys(shape, each) : each.q_len);
    return total;
  };
  for (const bool decoding : {false, true}) {
    Attention part = shape;
    std::erase_if(part.sequences, [&](const Sequences& each) { return decodes(each) != decoding; });
    if (part.sequences.empty()) continue;
    const double queries = sum(part.sequences, false) / sum(shape.sequences, false);
    const double keys = sum(part.sequences, true) / sum(shape.sequences, true);
    chain.add(
        "attention", std::move(part),
        {{op.reads[0].tensor, op.reads[0].bytes * queries}, {op.reads[1].tensor, op.reads[1].bytes * keys}},
        {{op.writes[0].tensor, op.writes[0].bytes * queries}});
  }
}

Expansion expand_top_k(const Operator& op, const Stack& stack, Caller caller) {
  const auto& shape = op.attributes.as<Attention>();
  Chain chain(op);
  const Use chosen = add_selector(chain, op);
  if (shape.algorithm == AttentionAlgorithm::standard) {
    add_stages(chain, op, stack, caller);
    return chain.take();
  }
  Operator rest = op;
  Attention dense = shape;
  dense.pattern.reset();
  if (chosen.bytes) {
    dense.sequences = add_gathered_attention(chain, op, chosen, stack);
    double share = 0;
    double tokens = 0;
    double keys = 0;
    for (const Sequences& each : shape.sequences) tokens += product(each.count, each.q_len);
    for (const Sequences& each : dense.sequences) {
      share += product(each.count, each.q_len) / tokens;
      keys += product(each.count, each.kv_len);
    }
    rest.reads[0].bytes *= share;
    rest.reads[1].bytes = element_size(shape.kv_dtype) * keys * product(shape.kv_heads, kv_width(shape));
    rest.writes[0].bytes *= share;
  }
  rest.attributes = dense;
  add_stages(chain, rest, stack, caller);
  Expansion expansion = chain.take();
  expansion.workspace = std::min(expansion.workspace, kScoreBuffer + chosen.bytes);
  return expansion;
}

}  // namespace

Expansion expand_attention(const Operator& op, const Stack& stack, Caller caller) {
  const auto& shape = op.attributes.as<Attention>();
  if (has_form(shape, AttentionPattern::Form::top_k)) return expand_top_k(op, stack, caller);
  Chain chain(op);
  if (shape.pattern) {
    add_stages(chain, {op.name, op.component, simplified(shape), op.reads, op.writes}, stack, caller);
  } else {
    add_stages(chain, op, stack, caller);
  }
  return chain.take();
}

}  // namespace tilesim
