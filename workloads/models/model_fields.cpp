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
  fields.add("name", model.name, "");
  fields.add("layers", model.layers, {1, limits::kLayers}, "");
  fields.add("hidden", model.hidden, kSize, "width of the residual stream");
  fields.add("heads", model.heads, kHeads, "of queries");
  fields.add("kv_heads", model.kv_heads, kHeads, "of keys and values");
  fields.add("head_dim", model.head_dim, kHeads, "of queries and keys");
  fields.add("intermediate", model.intermediate, kSizeOrNone, "width of a dense FFN");
  fields.add("vocab", model.vocab, kSize, "");
  fields.add("trained_length", model.trained_length, kLengthOrNone, "tokens; 0 if unknown");
}

void add_features(Fields& fields, Model& model) {
  fields.add("encoder", model.encoder, "no mask, KV cache or head");
  fields.add("block", model.block, "where a layer's norms stand");
  fields.add("norm", model.norm, "");
  fields.add("embedding_norm", model.embedding_norm, "a norm before the first layer");
  fields.add("final_norm", model.final_norm, "a norm after the last");
  fields.add("activation", model.activation, "");
  fields.add("gated", model.gated, "the FFN has a gate projection");
  fields.add("tied_head", model.tied_head, "the head shares the embedding's weights");
  fields.add("head", model.head, "false for a model that makes embeddings");
  fields.add("head_outputs", model.head_outputs, kSizeOrNone, "of a classifier or a drafter; 0 for vocab");
  fields.add("positions", model.positions, "");
  fields.add("rotary_share", model.rotary_share, {0.001, 1}, "of each head that is rotated");
  fields.add("extra_position_rows", model.extra_position_rows, kFewOrNone,
             "learned, past the trained length");
  fields.add("token_types", model.token_types, kFewOrNone, "rows of a segment embedding");
  fields.add("embedding_dim", model.embedding_dim, kSizeOrNone, "if projected to and from hidden; else 0");
  fields.add("qk_norm", model.qk_norm, "a norm on queries and keys");
  fields.add("queries_scaled", model.queries_scaled, "the queries are scaled, not the scores");
  fields.add("fp32_softmax", model.fp32_softmax, "its reference code widens the scores for their softmax");
  fields.add("attention_sinks", model.attention_sinks, "a learned logit for each head");
  fields.add("window", model.window, kLengthOrNone, "tokens that a windowed layer sees; 0 for none");
  fields.add("window_pattern", model.window_pattern, kBit, "1 for a windowed layer; repeats; empty for all");
  fields.add("window_chunks", model.window_chunks, "a token sees its own chunk of that length");
  fields.add("attention_gate", model.attention_gate, "a projection gates the heads' output");
  fields.add("ffn_pattern", model.ffn_pattern, kBit, "1 for a layer with an FFN; repeats; empty for all");
  fields.add("state_dtype", model.state_dtype, "of recurrent layers");
  fields.add("mtp", model.mtp, "it comes with a multi-token-prediction layer");
  fields.add("draft", model.draft, "how a drafter takes in its target's hidden states");
  fields.add("target_hidden", model.target_hidden, kSizeOrNone, "their width; 0 for hidden");
}

void add_mixers(Fields& fields, Model& model) {
  const auto parse = [&model](std::string_view text) {
    model.mixers.clear();
    for (const std::string& name : words_of(text)) model.mixers.emplace_back(mixer_named(lower(name)).name);
  };
  fields.add({"mixers", "what mixes the tokens in each layer; repeats; empty for attention in all", parse,
              [&model] { return list_of(model.mixers); }, false});
  for (const Mixer* mixer : mixers()) {
    for (const Mixer::Key& key : mixer->keys)
      fields.add(key.name, model.mixer_sizes.try_emplace(key.name, key.fallback).first->second, key.bounds,
                 key.meaning);
  }
}

void add_biases(Fields& fields, Biases& bias) {
  fields.add("bias.qkv", bias.qkv, "");
  fields.add("bias.output", bias.output, "of attention");
  fields.add("bias.ffn", bias.ffn, "experts included");
  fields.add("bias.router", bias.router, "");
  fields.add("bias.head", bias.head, "");
  fields.add("bias.norm", bias.norm, "");
}

void add_latent(Fields& fields, Latent& latent) {
  fields.add("latent.kv_rank", latent.kv_rank, kFewOrNone, "0 for ordinary attention");
  fields.add("latent.q_rank", latent.q_rank, kFewOrNone, "0 if queries are projected directly");
  fields.add("latent.rope_dim", latent.rope_dim, kFewOrNone, "the rotary part of head_dim");
  fields.add("latent.v_dim", latent.v_dim, kFewOrNone, "of one head's values");
}

void add_expert_keys(Fields& fields, Experts& experts) {
  fields.add("experts.count", experts.count, {0, limits::kExperts}, "routed ones; 0 for a dense model");
  fields.add("experts.top_k", experts.top_k, {0, limits::kExperts}, "chosen by each token");
  fields.add("experts.intermediate", experts.intermediate, kSizeOrNone, "width of one");
  fields.add("experts.shared_intermediate", experts.shared_intermediate, kSizeOrNone, "of all shared ones");
  fields.add("experts.shared_gate", experts.shared_gate, "a learned gate weighs the shared ones");
  fields.add("experts.first_layer", experts.first_layer, kSizeOrNone, "layers before it are dense");
  fields.add("experts.pattern", experts.pattern, kBit, "1 for an expert layer; repeats; empty for all");
  fields.add("experts.latent", experts.latent, kSizeOrNone, "width that routed ones work in; 0 for hidden");
  fields.add("experts.own_norms", experts.own_norms, "routed and shared ones are normalised apart");
  fields.add("experts.groups", experts.groups, {1, limits::kExperts}, "that the routed ones fall into");
  fields.add("experts.top_groups", experts.top_groups, {1, limits::kExperts}, "that a token chooses from");
}

void add_layer_keys(Fields& fields, Model& model) {
  fields.add("global.head_dim", model.global.head_dim, kFewOrNone,
             "of layers without a window; 0 for head_dim");
  fields.add("global.kv_heads", model.global.kv_heads, kFewOrNone, "0 for kv_heads");
  fields.add("global.keys_as_values", model.global.keys_as_values, "one projection makes both");
  fields.add("global.rotary", model.global.rotary, "false if they have no positions");
  fields.add("shared_cache.layers", model.shared_cache.layers, kSizeOrNone,
             "last ones, which read an earlier layer's cache");
  fields.add("shared_cache.double_ffn", model.shared_cache.double_ffn, "their FFN is twice as wide");
  fields.add("indexer.top_k", model.indexer.top_k, kLengthOrNone, "keys that a query attends to; 0 for all");
  fields.add("indexer.heads", model.indexer.heads, {1, 1024}, "");
  fields.add("indexer.head_dim", model.indexer.head_dim, {1, 1024}, "");
  fields.add("indexer.pattern", model.indexer.pattern, kBit,
             "0 for a layer that keeps the last choice; repeats");
  fields.add("layer_embedding.dim", model.layer_embedding.dim, kFewOrNone,
             "of each layer's own embedding; 0 for none");
  fields.add("layer_embedding.vocab", model.layer_embedding.vocab, kSizeOrNone, "");
}

void add_vision(Fields& fields, Vision& vision) {
  constexpr Bounds kSide{1, 256};
  fields.add("vision.layers", vision.layers, {0, limits::kLayers}, "0 for no vision tower");
  fields.add("vision.hidden", vision.hidden, kSizeOrNone, "");
  fields.add("vision.heads", vision.heads, kFewOrNone, "");
  fields.add("vision.intermediate", vision.intermediate, kSizeOrNone, "");
  fields.add("vision.block", vision.block, "");
  fields.add("vision.gated", vision.gated, "a gated FFN, RMS norms and no biases");
  fields.add("vision.rotary", vision.rotary, "");
  fields.add("vision.position_rows", vision.position_rows, kSizeOrNone, "of a learned table");
  fields.add("vision.patch", vision.patch, kSide, "pixels a side");
  fields.add("vision.frames", vision.frames, kSide, "in a patch");
  fields.add("vision.image_size", vision.image_size, kFewOrNone, "pixels a side; 0 if it takes any");
  fields.add("vision.merge", vision.merge, kSide, "patches a side that become a token");
  fields.add("vision.pooled", vision.pooled, "they are averaged, not laid side by side");
  fields.add("vision.window", vision.window, {0, kSide.high},
             "patches a side that attend to each other; 0 for all");
  fields.add("vision.global_layers", vision.global_layers, kFewOrNone, "that have no window");
  fields.add("vision.projector", vision.projector, kSize, "widths on the way to the language model");
  fields.add("vision.projectors", vision.projectors, kSide, "");
}

void add_format(Fields& fields, std::string key, std::optional<DType>& format, std::string_view meaning) {
  const auto parse = [&format](std::string_view text) {
    format = lower(trim(text)) == "none" ? std::nullopt : std::optional(parse_name<DType>(text, "format"));
  };
  fields.add({std::move(key), meaning, parse,
              [&format] { return std::string(format ? name_of(*format) : "none"); }});
}

void add_quantization(Fields& fields, Quantization& quantization) {
  add_format(fields, "quantization.weights", quantization.weights, "the checkpoint's format");
  add_format(fields, "quantization.activations", quantization.activations, "none for weight-only");
  add_format(fields, "quantization.kv_cache", quantization.kv_cache, "none for 16 bits");
  fields.add("quantization.group", quantization.group, kSizeOrNone,
             "integer weights a scale; 0 for a channel");
  fields.add("quantization.zero_point", quantization.zero_point, "each group has one");
  fields.add("quantization.scale_bits", quantization.scale_bits, {1, 64}, "of each group, with any offset");
  for (const Module module : all_values<Module>()) {
    fields.add(fmt::format("quantization.{}", name_of(module)), quantization.converted[module], "converted");
  }
  const auto parse = [&quantization](std::string_view text) {
    quantization.matrices = parse_rules(words_of(text));
  };
  fields.add({"quantization.matrices", "those that differ, such as down@0-2=none", parse,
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
