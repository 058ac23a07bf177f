// The keys of a model file, and of --set model.KEY.
#include "support/limits.hpp"
#include "workloads/models/layers.hpp"
#include "workloads/models/matrix_rules.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

constexpr Bounds kSize{1, limits::kWidth};
constexpr Bounds kSizeOrNone{0, limits::kWidth};
constexpr Bounds kHeads{1, limits::kHeads};
constexpr Bounds kFewOrNone{0, limits::kHeads};
constexpr Bounds kLengthOrNone{0, limits::kExtent};
constexpr Bounds kBit{0, 1};

std::vector<std::string> words_of(std::string_view text) {
  std::string list(text);
  std::erase_if(list, [](char letter) { return letter == '[' || letter == ']' || letter == '"'; });
  return split(list, ',');
}

std::string list_of(const std::vector<std::string>& words) {
  return words.empty() ? "[]" : fmt::format(R"(["{}"])", join(words, R"(", ")"));
}

void add_sizes(Fields& fields, Model& model) {
  fields.add("name", model.name, "name of the model in results");
  fields.add("layers", model.layers, {1, limits::kLayers}, "number of layers");
  fields.add("hidden", model.hidden, kSize, "hidden size: the width of the residual stream");
  fields.add("heads", model.heads, kHeads, "number of query heads in attention");
  fields.add("kv_heads", model.kv_heads, kHeads,
             "number of key and value heads; fewer than heads for GQA or MQA");
  fields.add("head_dim", model.head_dim, kHeads, "width of each query and key head");
  fields.add("intermediate", model.intermediate, kSizeOrNone, "intermediate size of a dense FFN (MLP)");
  fields.add("vocab", model.vocab, kSize, "size of the vocabulary");
  fields.add("trained_length", model.trained_length, kLengthOrNone,
             "longest context that the model was trained for, in tokens; 0 if unknown");
}

void add_features(Fields& fields, Model& model) {
  fields.add("encoder", model.encoder,
             "the model is an encoder such as BERT, with no causal mask, KV cache or LM head");
  fields.add(
      "block", model.block,
      "place of a layer's norms: pre_norm, post_norm, output_norm, sandwich, parallel or parallel_two_norms");
  fields.add("norm", model.norm, "kind of norm: rmsnorm or layernorm");
  fields.add("embedding_norm", model.embedding_norm, "a norm comes before the first layer");
  fields.add("final_norm", model.final_norm, "a norm follows the last layer");
  fields.add("activation", model.activation, "activation of the FFN: silu, gelu, gelu_new or relu");
  fields.add("gated", model.gated, "the FFN has a gate projection, as in SwiGLU");
  fields.add("tied_head", model.tied_head, "the LM head shares the embedding's weights");
  fields.add("head", model.head, "the model has an LM head; false for an embedding model");
  fields.add("head_outputs", model.head_outputs, kSizeOrNone,
             "outputs of the head of a classifier or a draft model; 0 for vocab");
  fields.add("positions", model.positions, "position encoding: rotary (RoPE), learned, alibi or none");
  fields.add("rotary_share", model.rotary_share, {0.001, 1}, "share of each head's width that RoPE rotates");
  fields.add("extra_position_rows", model.extra_position_rows, kFewOrNone,
             "rows of the learned position embedding beyond trained_length");
  fields.add("token_types", model.token_types, kFewOrNone,
             "rows of the token-type (segment) embedding; 0 for none");
  fields.add("embedding_dim", model.embedding_dim, kSizeOrNone,
             "width of the embedding, if it is projected to and from hidden; else 0");
  fields.add("qk_norm", model.qk_norm,
             "norm on queries and keys: none, head (heads share weights), full, or plain (no weights)");
  fields.add("queries_scaled", model.queries_scaled, "attention scales the queries instead of the scores");
  fields.add("fp32_softmax", model.fp32_softmax,
             "the model's reference code runs attention's softmax in FP32");
  fields.add("attention_sinks", model.attention_sinks, "each attention head has a learned sink logit");
  fields.add("window", model.window, kLengthOrNone,
             "tokens in the sliding window of a windowed layer; 0 for none");
  fields.add("window_pattern", model.window_pattern, kBit,
             "repeating list with 1 for each sliding-window layer; empty for all layers");
  fields.add("window_chunks", model.window_chunks,
             "chunked attention: the window does not slide, and a token sees only its own chunk");
  fields.add("attention_gate", model.attention_gate, "a projection gates the output of the attention heads");
  fields.add("ffn_pattern", model.ffn_pattern, kBit,
             "repeating list with 1 for each layer that has an FFN; empty for all layers");
  fields.add("state_dtype", model.state_dtype,
             "format of the state of recurrent layers (Mamba and delta rule)");
  fields.add("mtp", model.mtp, "the model comes with a multi-token prediction (MTP) layer");
  fields.add("draft", model.draft,
             "how a draft model takes in its target's hidden states: none, eagle, eagle3 or mtp");
  fields.add("target_hidden", model.target_hidden, kSizeOrNone,
             "hidden size of a draft model's target; 0 for its own");
}

void add_mixers(Fields& fields, Model& model) {
  const auto parse = [&model](std::string_view text) {
    model.mixers.clear();
    for (const std::string& name : words_of(text)) model.mixers.emplace_back(mixer_named(lower(name)).name);
  };
  fields.add({"mixers",
              "repeating list of each layer's token mixer, such as mamba; empty for attention in all", parse,
              [&model] { return list_of(model.mixers); }, false});
  for (const Mixer* mixer : mixers()) {
    for (const Mixer::Key& key : mixer->keys)
      fields.add(key.name, model.mixer_sizes.try_emplace(key.name, key.fallback).first->second, key.bounds,
                 key.meaning);
  }
}

void add_biases(Fields& fields, Biases& bias) {
  fields.add("bias.qkv", bias.qkv, "the Q, K and V projections have biases");
  fields.add("bias.output", bias.output, "attention's output projection has a bias");
  fields.add("bias.ffn", bias.ffn, "the FFN's projections have biases, and so do the experts'");
  fields.add("bias.router", bias.router, "the MoE router has a bias");
  fields.add("bias.head", bias.head, "the LM head has a bias");
  fields.add("bias.norm", bias.norm, "the norms have biases");
}

void add_latent(Fields& fields, Latent& latent) {
  fields.add("latent.kv_rank", latent.kv_rank, kFewOrNone,
             "width of the cached latent in MLA (kv_lora_rank); 0 for ordinary attention");
  fields.add("latent.q_rank", latent.q_rank, kFewOrNone,
             "width of the query latent in MLA (q_lora_rank); 0 if queries are projected directly");
  fields.add("latent.rope_dim", latent.rope_dim, kFewOrNone, "part of head_dim that RoPE rotates in MLA");
  fields.add("latent.v_dim", latent.v_dim, kFewOrNone, "width of each value head in MLA");
}

void add_expert_keys(Fields& fields, Experts& experts) {
  fields.add("experts.count", experts.count, {0, limits::kExperts},
             "routed experts in each MoE layer; 0 for a dense model");
  fields.add("experts.top_k", experts.top_k, {0, limits::kExperts}, "routed experts that each token chooses");
  fields.add("experts.intermediate", experts.intermediate, kSizeOrNone,
             "intermediate size of one routed expert");
  fields.add("experts.shared_intermediate", experts.shared_intermediate, kSizeOrNone,
             "intermediate size of all the shared experts together; 0 for none");
  fields.add("experts.shared_gate", experts.shared_gate, "a learned gate scales the shared experts' output");
  fields.add("experts.first_layer", experts.first_layer, kSizeOrNone,
             "first MoE layer, counted from 0; the layers before it are dense");
  fields.add("experts.pattern", experts.pattern, kBit,
             "repeating list with 1 for each MoE layer; empty for all layers");
  fields.add("experts.latent", experts.latent, kSizeOrNone,
             "width of the routed experts' input and output (latent MoE); 0 for hidden");
  fields.add("experts.own_norms", experts.own_norms, "the routed and the shared experts have separate norms");
  fields.add("experts.groups", experts.groups, {1, limits::kExperts},
             "groups that the routed experts form, for group-limited routing");
  fields.add("experts.top_groups", experts.top_groups, {1, limits::kExperts},
             "groups of experts that one token may choose from");
}

void add_layer_keys(Fields& fields, Model& model) {
  fields.add("global.head_dim", model.global.head_dim, kFewOrNone,
             "head width in global layers, those without a sliding window; 0 for head_dim");
  fields.add("global.kv_heads", model.global.kv_heads, kFewOrNone,
             "key and value heads in global layers; 0 for kv_heads");
  fields.add("global.keys_as_values", model.global.keys_as_values,
             "in global layers, one projection makes both the keys and the values");
  fields.add("global.rotary", model.global.rotary,
             "global layers apply RoPE; false if they have no position encoding (NoPE)");
  fields.add("shared_cache.layers", model.shared_cache.layers, kSizeOrNone,
             "number of final layers that read an earlier layer's KV cache and have none of their own");
  fields.add("shared_cache.double_ffn", model.shared_cache.double_ffn,
             "layers that share a KV cache have an FFN twice as wide");
  fields.add("indexer.top_k", model.indexer.top_k, kLengthOrNone,
             "keys that the sparse-attention (DSA) indexer picks for each query; 0 for dense attention");
  fields.add("indexer.heads", model.indexer.heads, {1, 1024}, "heads of the sparse-attention indexer");
  fields.add("indexer.head_dim", model.indexer.head_dim, {1, 1024},
             "width of each head of the sparse-attention indexer");
  fields.add("indexer.pattern", model.indexer.pattern, kBit,
             "repeating list with 1 for a layer that runs the indexer, 0 to reuse its last choice");
  fields.add("layer_embedding.dim", model.layer_embedding.dim, kFewOrNone,
             "width of each layer's own token embedding (per-layer embeddings); 0 for none");
  fields.add("layer_embedding.vocab", model.layer_embedding.vocab, kSizeOrNone,
             "vocabulary size of the per-layer embeddings");
}

void add_vision(Fields& fields, Vision& vision) {
  constexpr Bounds kSide{1, 256};
  fields.add("vision.layers", vision.layers, {0, limits::kLayers},
             "layers of the vision tower (ViT); 0 for none");
  fields.add("vision.hidden", vision.hidden, kSizeOrNone, "hidden size of the vision tower");
  fields.add("vision.heads", vision.heads, kFewOrNone, "attention heads of the vision tower");
  fields.add("vision.intermediate", vision.intermediate, kSizeOrNone,
             "intermediate size of the vision tower's FFN");
  fields.add("vision.block", vision.block,
             "place of the norms in a vision layer, with the same choices as block");
  fields.add("vision.gated", vision.gated, "the vision tower has a gated FFN, RMS norms and no biases");
  fields.add("vision.rotary", vision.rotary, "the vision tower applies RoPE");
  fields.add("vision.position_rows", vision.position_rows, kSizeOrNone,
             "rows of the vision tower's learned position embedding; 0 for none");
  fields.add("vision.patch", vision.patch, kSide, "side of an image patch, in pixels");
  fields.add("vision.frames", vision.frames, kSide,
             "video frames in one patch; a still image is repeated to fill them");
  fields.add("vision.image_size", vision.image_size, kFewOrNone,
             "side of the vision tower's input image, in pixels; 0 if it takes any size");
  fields.add("vision.merge", vision.merge, kSide,
             "side, in patches, of the square that is merged into one token");
  fields.add("vision.pooled", vision.pooled, "merged patches are averaged instead of concatenated");
  fields.add("vision.window", vision.window, {0, kSide.high},
             "side, in patches, of the vision tower's attention window; 0 for the whole image");
  fields.add("vision.global_layers", vision.global_layers, kFewOrNone,
             "number of vision layers that attend to the whole image despite vision.window");
  fields.add("vision.projector", vision.projector, kSize,
             "widths of the projector's layers between the merged patches and the language model");
  fields.add("vision.projectors", vision.projectors, kSide,
             "number of projectors, which is above 1 with Qwen3-VL's DeepStack");
}

void add_format(Fields& fields, std::string key, std::optional<DType>& format, std::string_view meaning) {
  const auto parse = [&format](std::string_view text) {
    format = lower(trim(text)) == "none" ? std::nullopt : std::optional(parse_name<DType>(text, "format"));
  };
  fields.add({std::move(key), meaning, parse,
              [&format] { return std::string(format ? name_of(*format) : "none"); }});
}

void add_quantization(Fields& fields, Quantization& quantization) {
  add_format(fields, "quantization.weights", quantization.weights,
             "format of the checkpoint's quantised weights; none if they are not quantised");
  add_format(fields, "quantization.activations", quantization.activations,
             "format of the quantised activations, as in W8A8; none for weight-only, as in W4A16");
  add_format(fields, "quantization.kv_cache", quantization.kv_cache,
             "format of the checkpoint's KV cache; none for 16 bits");
  fields.add("quantization.group", quantization.group, kSizeOrNone,
             "group size: integer weights that share one scale; 0 for a scale per channel");
  fields.add("quantization.zero_point", quantization.zero_point,
             "each group of weights has a zero point as well as a scale");
  fields.add("quantization.scale_bits", quantization.scale_bits, {1, 64},
             "bits of each group's scale, with any offset");
  for (const Module module : all_values<Module>()) {
    fields.add(fmt::format("quantization.{}", name_of(module)), quantization.converted[module],
               "this part of the model is quantised; false leaves it in 16 bits");
  }
  const auto parse = [&quantization](std::string_view text) {
    quantization.matrices = parse_rules(words_of(text));
  };
  fields.add({"quantization.matrices",
              "matrices that are quantised differently from the rest, such as down@0-2=none", parse,
              [&quantization] { return list_of(rule_texts(quantization.matrices)); }, false});
}

}  // namespace

Fields fields_of(Model& model) {
  Fields fields;
  add_sizes(fields, model);
  add_features(fields, model);
  add_mixers(fields, model);
  add_biases(fields, model.bias);
  add_latent(fields, model.latent);
  add_expert_keys(fields, model.experts);
  add_layer_keys(fields, model);
  add_quantization(fields, model.quantization);
  add_vision(fields, model.vision);
  return fields;
}

}  // namespace tilesim
