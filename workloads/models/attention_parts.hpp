// What multi-head and latent attention have in common.
#pragma once

#include "workloads/models/layers.hpp"

namespace tilesim {

// A head is never cut. Where there are fewer than devices, each is copied.
inline Dim heads_of(Count heads, Count width) { return {heads, width, Split::tensor}; }

inline std::string_view core_name(Count window) { return window > 0 ? "window_attention" : "attention"; }

inline Count head_dim_of(const Model& model, const LayerKind& kind) {
  return kind.global && model.global.head_dim > 0 ? model.global.head_dim : model.head_dim;
}
inline Count kv_heads_of(const Model& model, const LayerKind& kind) {
  return kind.global && model.global.kv_heads > 0 ? model.global.kv_heads : model.kv_heads;
}

// The step's, or else that of the model's indexer. A layer with a window of its own keeps that.
std::shared_ptr<const AttentionPattern> pattern_of(const Builder& builder, Count window);
Attention core_of(const Builder& builder, Count window, std::vector<Sequences> sequences);
// That all its sequences see, for one KV head.
double keys_in(const Attention& attention);

// A windowed layer's cache is a ring. A prefill longer than the window passes more through it than it holds.
class KvCache {
 public:
  // A layer that shares a cache takes the last that was made for its kind.
  KvCache(Builder& builder, Count window, const Dim& width);
  Use of(double tokens) const { return front_of(whole_, token_ * tokens); }

 private:
  Bytes token_;
  Use whole_;
};

// What a top-k selector reads: queries of its own, and a cache with one small key for each block of tokens.
// Every device of a tensor-parallel group has all of it, since all must choose the same keys.
Uses add_index(Builder& builder, Count window, const Use& input, const Use& query_source, Count query_width);

// Returns what the heads attended to.
Use add_latent_attention(Builder& builder, Count window, const Use& input);

}  // namespace tilesim
