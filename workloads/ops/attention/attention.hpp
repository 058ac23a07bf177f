// Attention and latent attention, and what follows from their masks by counting.
#pragma once

#include <memory>

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

// In one sequence and in one step: far beyond any real run, and small enough for products to stay in range.
inline constexpr Count kMaxLength = Count{1} << 32;
inline constexpr Count kMaxTokens = Count{1} << 40;

// `count` equal sequences. `kv_len` includes the `q_len` new tokens.
struct Sequences {
  Count count = 1;
  Count q_len = 0;
  Count kv_len = 0;

  friend bool operator==(const Sequences&, const Sequences&) = default;
};

enum class AttentionAlgorithm { flash, standard };
constexpr auto names_of(AttentionAlgorithm /*unused*/) { return names("flash", "standard"); }

struct AttentionPattern;

// Reads the queries, then the keys and values as one tensor.
struct Attention {
  std::vector<Sequences> sequences;
  Count heads = 0;
  Count kv_heads = 0;
  Count head_dim = 0;  // of queries and keys
  Count v_dim = 0;
  bool causal = true;
  Count window = 0;  // counts the token itself; 0 for none
  DType dtype = DType::bf16;
  DType kv_dtype = DType::bf16;
  AttentionAlgorithm algorithm = AttentionAlgorithm::flash;
  bool latent = false;          // the core of latent attention, expanded or absorbed
  bool absorbed = false;        // the values are the first v_dim of each key, so they are read once
  bool queries_scaled = false;  // standard attention then needs no pass to scale the scores
  bool fp32_softmax = false;    // a model's reference code widens the scores of standard attention
  std::shared_ptr<const AttentionPattern> pattern = {};  // which keys each query visits, if not all
  // It makes the gradients of the queries, and of the keys and values. It also reads the output and that
  // output's gradient, and under the standard algorithm the scores.
  bool backward = false;
  bool partial = false;  // its output is merged into that of another, over other keys
};
const OpType& type_of(const Attention& shape);

// Query-key pairs that the mask leaves, for one head of one sequence.
double visible_pairs(const Attention& attention, const Sequences& sequences);
// Keys that some query sees, for one sequence.
Count visible_keys(const Attention& attention, const Sequences& sequences);
// One token's key and value for one KV head, in elements.
constexpr Count kv_width(const Attention& attention) {
  return attention.head_dim + (attention.absorbed ? 0 : attention.v_dim);
}

}  // namespace tilesim
