// Adds operators and their tensors to a graph. Every size in a model's graph comes through here.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "workloads/models/transformer.hpp"
#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {

// The part of `whole` that starts `skipped` bytes into it.
inline Use part_of(const Use& whole, Bytes skipped, Bytes bytes) {
  return {whole.tensor, bytes, whole.offset + skipped};
}

inline Use front_of(const Use& whole, Bytes bytes) { return part_of(whole, {}, bytes); }
inline Use back_of(const Use& whole, Bytes bytes) { return part_of(whole, whole.bytes - bytes, bytes); }

// A linear layer, for every token of the step.
struct Linear {
  Dim inputs;
  Dim outputs;
  LinearFormat format;
  bool bias = false;
};

struct Projection {
  std::string_view name;
  Dim outputs;
  Matrix matrix;
};

class Builder {
 public:
  Builder(const Model& built, const Step& asked, const Precision& formats, const Fusion& fusion,
          std::vector<Sequences> batch);

  const Model& model;
  const Step& step;
  const Precision& precision;
  const bool merged_projections;
  const Count shared_stream_tokens;
  const std::vector<Sequences> sequences;
  const Count tokens;

  OpGraph graph;
  Component component = Component::embedding;  // of the operators that are added next
  LayerKind kind;                              // of the layer that they belong to
  std::string prefix;                          // of their names
  std::array<Use, 2> last_caches{};  // of a global layer and of a windowed one, for those that share

  // Training keeps no KV cache, unless later layers read their keys from it.
  bool caches() const {
    return !model.encoder && (step.phase != Phase::train || model.shared_cache.layers > 0);
  }

  LinearFormat format_of(Matrix matrix) const;

  // Of `width` activations for each token of the step.
  Bytes bytes_of(const Dim& width) const { return bytes_of(tokens, width); }
  Bytes bytes_of(Count rows, const Dim& width) const {
    return element_size(precision.plain.dtype) * (as_double(rows) * width.length());
  }

  Use activations(std::string_view name, const Dim& width) { return activations(name, tokens, width); }
  Use activations(std::string_view name, Count rows, const Dim& width);
  Use weights(std::string_view owner, Shape shape, const LinearFormat& format);
  // Biases and norm weights, which are never quantised.
  Use plain_weights(std::string_view owner, std::string_view part, Shape shape);

  void begin_segment(Count repeats);
  Operator& last() { return graph.segments.back().ops.back(); }
  Operator& add(std::string_view name, Attributes attributes, Uses reads, Uses writes);
  // With a row for each token.
  void row_op(std::string_view name, RowKind work, const Dim& cols, Uses reads, Uses writes);
  void linear(std::string_view name, const Linear& layer, const Use& input, const Use& output);
  // The same, into a new tensor.
  Use linear(std::string_view name, const Linear& layer, const Use& input);
  // Several layers on one input, whose outputs lie side by side. They are one GEMM, called `merged`, where
  // the stack merges projections and their formats agree.
  void linears(std::string_view merged, std::span<const Projection> layers, const Linear& together,
               const Use& input, const Use& output);
  // Over rows of `width`, `rows_per_token` of them, with `parameters` weights, which may be none.
  void norm(std::string_view name, Uses inputs, Uses outputs, Count width, Count rows_per_token,
            const Dim& parameters);
  void norm(std::string_view name, const Use& input, const Use& output, Count width) {
    norm(name, {input}, {output}, width, 1, width);
  }
};

}  // namespace tilesim
