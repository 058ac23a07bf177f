// The embedding, the layers and the head of a model, joined by its residual stream.
#pragma once

#include "workloads/models/layers.hpp"

namespace tilesim {

// The stream is one tensor, updated in place. It and the last branch's output, whose add may be put off to
// the next norm, are all that a layer hands on.
class ResidualStream {
 public:
  explicit ResidualStream(Builder& builder);

  const Use& states() const { return residual_; }

  // Each is a segment.
  void add_embedding();
  void add_layers(const LayerGroup& group);
  void add_head();

 private:
  Dim vocab() const { return {model_.vocab, 1, Split::tensor}; }
  Count embedding_width() const { return model_.embedding_dim > 0 ? model_.embedding_dim : model_.hidden; }

  Use look_up(const Use& table, const Dim& rows, Count distinct) const;
  void add_draft_input(const Use& embedded);
  void add_layer_embeddings();
  Use mixer_input();
  void add_layer_input();
  Use normed(const std::string& name);
  void join_stream(const std::string& branch, const Use& output);

  Builder& builder_;
  const Model& model_;
  Use residual_;
  Use ffn_out_;
  Use table_;
  Use embedded_;      // of an EAGLE-3 drafter's tokens
  Use layer_inputs_;  // the embeddings of all the layers
};

}  // namespace tilesim
