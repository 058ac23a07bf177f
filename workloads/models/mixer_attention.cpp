// Multi-head attention, with grouped queries and windows.
#include <algorithm>
#include "workloads/models/attention_parts.hpp"

namespace tilesim {
namespace {

// Q, K and V lie in that order in one tensor, whether one GEMM writes it or three.
Use project_qkv(Builder& builder, const Use& input) {
  const Model& model = builder.model;
  const LinearFormat format = builder.precision.format_of(Module::attention);
  const Dim q_width = heads_of(model.heads, model.head_dim);
  const Dim k_width = heads_of(model.kv_heads, model.head_dim);
  const Use qkv = builder.activations("qkv", q_width + 2 * k_width);
  Bytes written;
  const auto project = [&](std::string_view name, const Dim& width) {
    builder.linear(name, {model.hidden, width, format, model.bias.qkv}, input,
                   part_of(qkv, written, builder.bytes_of(width)));
    written += builder.bytes_of(width);
  };
  if (builder.merged_projections) {
    project("qkv_proj", q_width + 2 * k_width);
  } else {
    project("q_proj", q_width);
    project("k_proj", k_width);
    project("v_proj", k_width);
  }
  return qkv;
}

Use add_multi_head(Builder& builder, Count window, const Use& input) {
  const Model& model = builder.model;
  const Dim q_width = heads_of(model.heads, model.head_dim);
  const Dim k_width = heads_of(model.kv_heads, model.head_dim);
  const Use qkv = project_qkv(builder, input);
  const Use queries = front_of(qkv, builder.bytes_of(q_width));
  Use keys_and_values = back_of(qkv, builder.bytes_of(2 * k_width));

  if (model.qk_norm != QkNorm::none) {
    const Use both = front_of(qkv, builder.bytes_of(q_width + k_width));
    builder.norm("qk_norm", {both}, {both}, model.head_dim, model.heads + model.kv_heads,
                 model.qk_norm == QkNorm::head ? Dim(2 * model.head_dim) : q_width + k_width);
  }
  if (model.positions == Positions::rotary) {
    // The rotated parts of Q and K are counted as lying next to each other.
    const auto rotated =
        std::max<Count>(1, static_cast<Count>(as_double(model.head_dim) * model.rotary_share + 1e-6));
    const Count width = (model.heads + model.kv_heads) * rotated;
    const Use turned =
        part_of(qkv, builder.bytes_of(model.heads * (model.head_dim - rotated)), builder.bytes_of(width));
    builder.row_op("rope", RowKind::rope, width, {turned}, {turned});
  }

  Attention core = core_of(builder, window, builder.sequences);
  if (model.encoder) {
    core.dtype = core.kv_dtype = builder.precision.plain.dtype;
  } else {
    const KvCache cache(builder, window, 2 * k_width);
    builder.row_op("kv_write", RowKind::kv_write, 2 * k_width, {keys_and_values},
                   {cache.of(as_double(builder.tokens))});
    keys_and_values = cache.of(keys_in(core));
  }
  Uses reads{queries, keys_and_values};
  if (model.attention_sinks)
    reads.push_back(builder.plain_weights("attention", "sinks", {heads_of(model.heads, 1)}));
  for (const Use& use : add_index(builder, window, input, input, model.hidden)) reads.push_back(use);
  const Use attended = builder.activations("attended", q_width);
  builder.add(core_name(window), std::move(core), std::move(reads), {attended});
  return attended;
}

void add_attention(Builder& builder, const LayerKind& kind, const Use& input, const Use& output) {
  const Model& model = builder.model;
  const Count window = builder.step.pattern ? core_of(builder, kind.window, builder.sequences).window
                                            : kind.window;  // a pattern may be just a window
  const bool latent = model.latent.kv_rank > 0;
  const Use attended = (latent ? add_latent_attention : add_multi_head)(builder, window, input);
  builder.linear("o_proj",
                 {heads_of(model.heads, latent ? model.latent.v_dim : model.head_dim), model.hidden,
                  builder.precision.format_of(Module::attention), model.bias.output},
                 attended, output);
}

}  // namespace

const Mixer& attention_mixer() {
  static const Mixer mixer{.name = "attention", .add = add_attention, .attends = true};
  return mixer;
}

}  // namespace tilesim
