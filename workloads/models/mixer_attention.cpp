// Multi-head attention, with grouped queries and windows.
#include <algorithm>

#include "workloads/models/attention_parts.hpp"

namespace tilesim {
namespace {

// An output gate, Q, K and V lie in that order in one tensor, whether one GEMM writes it or three.
class MultiHead {
 public:
  MultiHead(Builder& builder, Count window)
      : builder_(builder),
        model_(builder.model),
        window_(window),
        head_dim_(head_dim_of(model_, builder.kind)),
        kv_heads_(kv_heads_of(model_, builder.kind)),
        fresh_heads_(builder.kind.shares_cache ? 0 : kv_heads_),
        q_width_(heads_of(model_.heads, head_dim_)),
        k_width_(heads_of(kv_heads_, head_dim_)),
        gate_(model_.attention_gate ? builder.bytes_of(q_width_) : Bytes{}) {}

  Use add(const Use& input) {
    project(input);
    const bool rotary =
        model_.positions == Positions::rotary && (model_.global.rotary || !builder_.kind.global);
    if (model_.qk_norm != QkNorm::none && (rotary || model_.qk_norm != QkNorm::plain)) normalise();
    if (rotary) rotate();

    Attention core = core_of(builder_, window_, builder_.sequences);
    Use keys_and_values = back_of(qkv_, qkv_.bytes - gate_ - builder_.bytes_of(q_width_));
    if (!builder_.caches()) {
      core.dtype = core.kv_dtype = builder_.precision.plain.dtype;
    } else {
      const KvCache cache(builder_, window_, 2 * k_width_);
      if (fresh_heads_ > 0)
        builder_.row_op("kv_write", RowKind::kv_write, 2 * k_width_, {keys_and_values},
                        {cache.of(as_double(builder_.tokens))});
      keys_and_values = cache.of(keys_in(core));
    }
    Uses reads{part_of(qkv_, gate_, builder_.bytes_of(q_width_)), keys_and_values};
    if (model_.attention_sinks)
      reads.push_back(builder_.plain_weights("attention", "sinks", {heads_of(model_.heads, 1)}));
    for (const Use& use : add_index(builder_, window_, input, input, model_.hidden)) reads.push_back(use);
    const Use attended = builder_.activations("attended", q_width_);
    builder_.add(core_name(window_), std::move(core), std::move(reads), {attended});
    if (!gate_) return attended;
    const Use gated = builder_.activations("attention_gate.out", q_width_);
    builder_.row_op("attention_gate", RowKind::silu_mul, q_width_, {attended, front_of(qkv_, gate_)},
                    {gated});
    return gated;
  }

 private:
  void project(const Use& input) {
    const Dim queries = (gate_ ? 2 : 1) * q_width_;
    const bool alike = builder_.kind.global && model_.global.keys_as_values && builder_.caches();
    const std::size_t others = fresh_heads_ == 0 ? 0 : alike ? 1 : 2;
    const std::array<Projection, 3> layers{
        {{"q_proj", queries, Matrix::q}, {"k_proj", k_width_, Matrix::k}, {"v_proj", k_width_, Matrix::v}}};
    const Dim outputs = others == 0 ? queries : queries + static_cast<Count>(others) * k_width_;
    // An EAGLE-3 drafter attends over a token's embedding and its hidden state side by side.
    const Count inputs = (model_.draft == Draft::eagle3 ? 2 : 1) * model_.hidden;
    qkv_ = builder_.activations("qkv", outputs);
    builder_.linears("qkv_proj", std::span(layers).first(1 + others),
                     {inputs, outputs, builder_.format_of(Matrix::q), model_.bias.qkv}, input, qkv_);
  }

  void normalise() {
    const Dim width = fresh_heads_ > 0 ? q_width_ + k_width_ : q_width_;
    const Use both = part_of(qkv_, gate_, builder_.bytes_of(width));
    const Dim shared((fresh_heads_ > 0 ? 2 : 1) * head_dim_);
    builder_.norm("qk_norm", {both}, {both}, head_dim_, model_.heads + fresh_heads_,
                  model_.qk_norm == QkNorm::full   ? width
                  : model_.qk_norm == QkNorm::head ? shared
                                                   : Dim(0));
  }

  // The rotated parts of Q and K are counted as lying next to each other.
  void rotate() {
    const auto rotated =
        std::max<Count>(1, static_cast<Count>(as_double(head_dim_) * model_.rotary_share + 1e-6));
    const Count width = (model_.heads + fresh_heads_) * rotated;
    const Use turned = part_of(qkv_, gate_ + builder_.bytes_of(model_.heads * (head_dim_ - rotated)),
                               builder_.bytes_of(width));
    builder_.row_op("rope", RowKind::rope, width, {turned}, {turned});
  }

  Builder& builder_;
  const Model& model_;
  Count window_;
  Count head_dim_;
  Count kv_heads_;
  Count fresh_heads_;  // of keys that this layer makes
  Dim q_width_;
  Dim k_width_;
  Bytes gate_;
  Use qkv_;
};

void add_attention(Builder& builder, const LayerKind& kind, const Use& input, const Use& output) {
  const Model& model = builder.model;
  // A pattern may be just a window.
  const Count window =
      builder.step.pattern && kind.window == 0 ? core_of(builder, 0, builder.sequences).window : kind.window;
  const bool latent = model.latent.kv_rank > 0;
  const Use attended =
      latent ? add_latent_attention(builder, window, input) : MultiHead(builder, window).add(input);
  builder.linear("o_proj",
                 {heads_of(model.heads, latent ? model.latent.v_dim : head_dim_of(model, kind)), model.hidden,
                  builder.format_of(Matrix::o), model.bias.output},
                 attended, output);
}

std::vector<Heads> attention_heads(const Model& model, const LayerKind& kind) {
  return {{model.heads, "heads"}, {kv_heads_of(model, kind), "KV heads", true}};
}

}  // namespace

const Mixer& attention_mixer() {
  static const Mixer mixer{
      .name = "attention", .add = add_attention, .attends = true, .heads = attention_heads};
  return mixer;
}

}  // namespace tilesim
