#include "workloads/graph/operators.hpp"

#include <algorithm>
#include <cmath>

#include "workloads/graph/pattern.hpp"
#include "workloads/operators/sized.hpp"

namespace tilesim {
namespace {

// The mask as it applies to these sequences alone, so that the cost does not grow with the rest of the batch.
Attention mask_of(const Attention& attention, const Sequences& sequences) {
  return simplified({.sequences = {sequences},
                     .causal = attention.causal,
                     .window = attention.window,
                     .algorithm = attention.algorithm,
                     .pattern = attention.pattern});
}

}  // namespace

std::string_view kind_of(const Shape& shape) {
  if (const auto* row_op = std::get_if<RowOp>(&shape)) return name_of(row_op->kind);
  if (const auto* attention = std::get_if<Attention>(&shape)) return attention->latent ? "mla" : "attention";
  if (const auto* collective = std::get_if<Collective>(&shape)) return name_of(collective->kind);
  if (std::holds_alternative<UserKernel>(shape)) return "kernel";
  if (const auto* sized = std::get_if<SizedOp>(&shape)) return sized->type->name;
  return std::holds_alternative<Gemm>(shape) ? "gemm" : "moe";
}

double visible_pairs(const Attention& attention, const Sequences& sequences) {
  if (attention.pattern) {
    const Attention plain = mask_of(attention, sequences);
    return plain.pattern ? pattern_pairs(plain, sequences) : visible_pairs(plain, sequences);
  }
  const Count span = attention.window > 0 ? std::min(attention.window, sequences.kv_len) : sequences.kv_len;
  if (!attention.causal) return product(sequences.q_len, span);
  // The token at position p sees min(p, span) keys: a triangle, then a band.
  const auto up_to = [&](Count position) {
    const Count side = std::min(position, span);
    return product(side, side + 1) / 2 + product(position - side, span);
  };
  return up_to(sequences.kv_len) - up_to(sequences.kv_len - sequences.q_len);
}

Count visible_keys(const Attention& attention, const Sequences& sequences) {
  if (attention.pattern) {
    const Attention plain = mask_of(attention, sequences);
    if (!plain.pattern) return visible_keys(plain, sequences);
    // Standard attention multiplies every key that is kept.
    if (plain.algorithm == AttentionAlgorithm::standard && kept_keys(*plain.pattern) == 0)
      return sequences.kv_len;
    return std::llround(coverage(plain, sequences, 0, sequences.q_len, 1).keys);
  }
  if (attention.window == 0) return sequences.kv_len;
  return std::min(sequences.kv_len, sequences.q_len + attention.window - 1);
}

Flops useful_flops(const Shape& shape) {
  if (const auto* kernel = std::get_if<UserKernel>(&shape)) return kernel->useful;
  if (const auto* sized = std::get_if<SizedOp>(&shape)) return sized->type->useful_flops(*sized);
  if (const auto* gemm = std::get_if<Gemm>(&shape))
    return {product(2, gemm->batch, gemm->m, gemm->n, gemm->k)};
  if (const auto* moe = std::get_if<Moe>(&shape)) {
    return {product(2, 3, moe->tokens, moe->top_k, moe->hidden, moe->intermediate) / product(moe->ep)};
  }
  Flops total;
  if (const auto* attention = std::get_if<Attention>(&shape)) {
    for (const Sequences& sequences : attention->sequences) {
      total.value += product(2, sequences.count, attention->heads, attention->head_dim + attention->v_dim) *
                     visible_pairs(*attention, sequences);
      if (!has_form(*attention, AttentionPattern::Form::top_k)) continue;
      const Selector& selector = attention->pattern->selector;
      const Sequences scored = scored_by(*attention, sequences);
      total.value += product(2, scored.count, scored.q_len, scored.kv_len, selector.heads, selector.width);
    }
  }
  return total;
}

}  // namespace tilesim
