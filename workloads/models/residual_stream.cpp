#include "workloads/models/residual_stream.hpp"

#include <algorithm>

#include "workloads/ops/training/training.hpp"

namespace tilesim {

ResidualStream::ResidualStream(Builder& builder)
    : builder_(builder),
      model_(builder.model),
      residual_(builder.activations("residual", model_.hidden)),
      ffn_out_(builder.activations("ffn_out", model_.hidden)) {}

Use ResidualStream::look_up(const Use& table, const Dim& rows, Count distinct) const {
  return front_of(table, table.bytes / rows.length() * as_double(std::min(rows.count(), distinct)));
}

void ResidualStream::add_embedding() {
  builder_.begin_segment(1);
  builder_.component = Component::embedding;
  builder_.kind = layer_kind(model_, 0);
  const LinearFormat& plain = builder_.precision.plain;
  table_ = builder_.weights("embed", {vocab(), embedding_width()}, builder_.format_of(Matrix::embedding));
  Uses reads{look_up(table_, vocab(), builder_.tokens)};
  const auto add_table = [&](std::string_view name, Count rows, Count distinct) {
    reads.push_back(look_up(builder_.weights(name, {rows, model_.hidden}, plain), rows, distinct));
  };
  if (model_.positions == Positions::learned) {
    add_table("positions", model_.trained_length + model_.extra_position_rows,
              std::ranges::max(builder_.sequences, {}, &Sequences::q_len).q_len);
  }
  if (model_.token_types > 0) add_table("token_types", model_.token_types, builder_.tokens);

  const bool projected = model_.embedding_dim > 0;
  const Use embedded = projected || model_.draft != Draft::none
                           ? builder_.activations("embed.out", embedding_width())
                           : residual_;
  const std::vector<RowKind> sums(reads.size() - 1, RowKind::add);
  builder_.add("embed", RowOp{RowKind::copy, builder_.tokens, embedding_width(), plain.dtype, sums},
               std::move(reads), {embedded});
  builder_.last().output = Output::partial_sum;  // each device has the rows of some of the tokens
  if (projected)
    builder_.linear("embed_proj", {embedding_width(), model_.hidden, plain}, embedded, residual_);
  if (model_.draft != Draft::none) add_draft_input(projected ? residual_ : embedded);
  if (model_.embedding_norm) builder_.norm("embed_norm", residual_, residual_, model_.hidden);
  if (model_.layer_embedding.dim > 0) add_layer_embeddings();
}

// EAGLE-3 starts from three of its target's layers, and the others from the last one and the next token.
void ResidualStream::add_draft_input(const Use& embedded) {
  const Count hidden = model_.hidden;
  const Count target = model_.target_hidden > 0 ? model_.target_hidden : hidden;
  const Count width = model_.draft == Draft::eagle3 ? 3 * target : hidden + target;
  const Use joined = builder_.activations("draft_input", width);
  const Use own = front_of(joined, embedded.bytes);
  if (model_.draft == Draft::eagle3) {
    embedded_ = embedded;
  } else if (model_.draft == Draft::eagle) {
    builder_.row_op("draft_join", RowKind::copy, hidden, {embedded}, {own});
  } else {
    const Use states = back_of(joined, joined.bytes - own.bytes);
    builder_.norm("draft_embed_norm", embedded, own, hidden);
    builder_.norm("draft_hidden_norm", states, states, target);
  }
  builder_.linear("draft_proj", {width, hidden, builder_.precision.plain}, joined, residual_);
}

// Each is the sum of a row from a table and a projection of the main embedding.
void ResidualStream::add_layer_embeddings() {
  const LayerEmbedding& own = model_.layer_embedding;
  const Count width = model_.layers * own.dim;
  const Dim rows(own.vocab, 1, Split::tensor);
  layer_inputs_ = builder_.activations("layer_inputs", width);
  const Use table = builder_.weights("layer_embed", {rows, width}, builder_.format_of(Matrix::embedding));
  builder_.row_op("layer_embed", RowKind::copy, width, {look_up(table, rows, builder_.tokens)},
                  {layer_inputs_});
  builder_.last().output = Output::partial_sum;
  const Use projected =
      builder_.linear("layer_embed_proj", {model_.hidden, width, builder_.precision.plain}, residual_);
  builder_.norm("layer_embed_norm", {projected}, {projected}, own.dim, model_.layers, own.dim);
  builder_.row_op("layer_embed_add", RowKind::add, width, {layer_inputs_, projected}, {layer_inputs_});
}

void ResidualStream::add_layers(const LayerGroup& group) {
  builder_.begin_segment(group.count);
  const LayerKind& kind = builder_.kind = group.kind;
  const Block block = model_.block;
  const bool mixes = kind.mixer->add != nullptr;
  const bool side_by_side =
      mixes && kind.ffn && (block == Block::parallel || block == Block::parallel_two_norms);
  const bool norm_first = block != Block::post_norm && block != Block::output_norm;
  Use ffn_in = residual_;
  if (mixes) {
    const Use attention_in = norm_first ? mixer_input() : residual_;
    if (side_by_side) ffn_in = block == Block::parallel ? attention_in : normed("ffn_norm");
    const Use attention_out = kind.ffn ? builder_.activations("attn_out", model_.hidden) : ffn_out_;
    builder_.component = Component::attention;
    kind.mixer->add(builder_, kind, attention_in, attention_out);
    // Branches that run side by side are summed over the devices together.
    if (!side_by_side) builder_.last().output = Output::partial_sum;
    join_stream("attn", attention_out);
  }
  if (kind.ffn) {
    if (norm_first && !side_by_side) ffn_in = normed("ffn_norm");
    builder_.component = Component::ffn;
    (kind.experts ? add_experts : add_dense_ffn)(builder_, ffn_in, ffn_out_);
    if (!kind.experts || !model_.experts.own_norms) builder_.last().output = Output::partial_sum;
    join_stream("ffn", ffn_out_);
  }
  if (model_.layer_embedding.dim > 0) add_layer_input();
}

Use ResidualStream::mixer_input() {
  if (model_.draft != Draft::eagle3) return normed("attn_norm");
  if (!embedded_.bytes) embedded_ = builder_.activations("embed.out", model_.hidden);
  const Use both = builder_.activations("attn_norm.out", 2 * model_.hidden);
  builder_.norm("embed_norm", embedded_, front_of(both, residual_.bytes), model_.hidden);
  builder_.norm("attn_norm", residual_, back_of(both, residual_.bytes), model_.hidden);
  return both;
}

// A third, small branch, which the layer's own embedding gates.
void ResidualStream::add_layer_input() {
  const Count dim = model_.layer_embedding.dim;
  const LinearFormat format = builder_.format_of(Matrix::layer_input);
  if (!layer_inputs_.bytes) layer_inputs_ = builder_.activations("layer_inputs", dim);
  builder_.component = Component::ffn;
  const Use gate = builder_.linear("layer_input_gate", {model_.hidden, dim, format}, residual_);
  const Use gated = builder_.activations("layer_input.out", dim);
  builder_.row_op("layer_input", RowKind::silu_mul, dim, {gate, front_of(layer_inputs_, gate.bytes)},
                  {gated});
  builder_.linear("layer_input_proj", {dim, model_.hidden, format}, gated, ffn_out_);
  join_stream("layer_input", ffn_out_);
}

void ResidualStream::add_head() {
  builder_.begin_segment(1);
  builder_.component = Component::head;
  builder_.kind = layer_kind(model_, 0);
  const LinearFormat& plain = builder_.precision.plain;
  Use states = model_.final_norm ? normed("final_norm") : residual_;
  if (model_.embedding_dim > 0)
    states = builder_.linear("head_proj", {model_.hidden, embedding_width(), plain}, states);
  if (model_.encoder || !model_.head || builder_.step.logits == Logits::none) return;

  const bool trains = builder_.step.phase == Phase::train;
  builder_.graph.sampled = trains ? 0 : count_of(builder_.sequences);
  const Count rows = trains || builder_.step.logits == Logits::all ? builder_.tokens : builder_.graph.sampled;
  const Dim outputs = model_.head_outputs > 0 ? Dim(model_.head_outputs, 1, Split::tensor) : vocab();
  const LinearFormat format = builder_.format_of(model_.tied_head ? Matrix::embedding : Matrix::head);
  Uses reads{part_of(states, {}, element_size(plain.dtype) * product(rows, embedding_width())),
             model_.tied_head && table_.bytes
                 ? table_
                 : builder_.weights("head", {outputs, embedding_width()}, format)};
  if (model_.bias.head) reads.push_back(builder_.plain_weights("head", "bias", {outputs}));
  const Use logits = builder_.activations("logits", rows, outputs);
  builder_.add("head", Gemm{1, rows, outputs.count(), embedding_width(), format.dtype, format.weight_dtype},
               std::move(reads), {logits});
  // Each device takes the loss over its own words, so only a few numbers for each token are summed.
  if (trains) {
    builder_.add("loss", cross_entropy(rows, outputs.count(), plain.dtype), {logits},
                 {builder_.graph.add_tensor("losses", Role::activations, {rows, 3}, DType::fp32)});
  }
  builder_.last().output = trains ? Output::partial_sum : Output::columns;
}

Use ResidualStream::normed(const std::string& name) {
  const Use output = builder_.activations(name + ".out", model_.hidden);
  builder_.norm(name, residual_, output, model_.hidden);
  return output;
}

// Residual adds count with the norms, so that fusing the two moves no time between components.
void ResidualStream::join_stream(const std::string& branch, const Use& output) {
  if (model_.block == Block::output_norm || model_.block == Block::sandwich) {
    builder_.norm(branch + "_post_norm", output, output, model_.hidden);
  }
  builder_.component = Component::norm;
  builder_.row_op(branch + "_residual", RowKind::add, model_.hidden, {residual_, output}, {residual_});
  if (model_.block == Block::post_norm) builder_.norm(branch + "_norm", residual_, residual_, model_.hidden);
}

}  // namespace tilesim
