// Adds operators and their tensors to a graph. Every size in a model's graph comes through here.
#pragma once

#include <string>
#include <string_view>

#include "workloads/graph/transformer.hpp"

namespace tilesim {

// The part of `whole` that starts `skipped` bytes into it.
inline Use part_of(const Use& whole, Bytes skipped, Bytes bytes) {
  return {whole.tensor, bytes, whole.offset + skipped};
}

// A linear layer, for every token of the step.
struct Linear {
  Count inputs = 0;
  Count outputs = 0;
  LinearFormat format;
  bool bias = false;
};

class Builder {
 public:
  Builder(const Model& built, const Step& asked, const Precision& formats, const Fusion& fusion,
          std::vector<Sequences> batch);

  const Model& model;
  const Step& step;
  const Precision& precision;
  const bool merged_projections;
  const std::vector<Sequences> sequences;
  const Count tokens;

  OpGraph graph;
  Component component = Component::embedding;  // of the operators that are added next

  // Of `width` activations for each token of the step.
  Bytes bytes_of(double width) const {
    return element_size(precision.plain.dtype) * (product(tokens) * width);
  }
  Bytes bytes_of(Count width) const { return bytes_of(product(width)); }

  Use activations(std::string_view name, Count width) { return activations(name, tokens, width); }
  Use activations(std::string_view name, Count rows, Count width);
  Use weights(std::string_view owner, double elements, const LinearFormat& format);
  // Biases and norm weights, which are never quantised.
  Use plain_weights(std::string_view owner, std::string_view kind, double elements);

  void begin_segment(Count repeats);
  Operator& last() { return graph.segments.back().ops.back(); }
  Operator& add(std::string_view name, Shape shape, std::vector<Use> reads, std::vector<Use> writes);
  RowOp& row_op(std::string_view name, RowKind kind, Count cols, std::vector<Use> reads,
                std::vector<Use> writes);
  void linear(std::string_view name, const Linear& layer, const Use& input, const Use& output);
  // The same, into a new tensor.
  Use linear(std::string_view name, const Linear& layer, const Use& input);
  // Over rows of `width`, `rows_per_token` of them, with `parameters` weights.
  void norm(std::string_view name, std::vector<Use> inputs, std::vector<Use> outputs, Count width,
            Count rows_per_token, Count parameters);
  void norm(std::string_view name, const Use& input, const Use& output, Count width) {
    norm(name, {input}, {output}, width, 1, width);
  }
};

// The branches of a layer: each reads `input` and writes `output`, both as wide as the residual stream.
void add_attention(Builder& builder, Count window, const Use& input, const Use& output);
void add_dense_ffn(Builder& builder, const Use& input, const Use& output);
void add_experts(Builder& builder, const Use& input, const Use& output);

}  // namespace tilesim
