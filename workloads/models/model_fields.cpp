// The keys of a model file, and of --set model.KEY.
#include "support/limits.hpp"
#include "workloads/models/layers.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

constexpr Bounds kSize{1, limits::kWidth};
constexpr Bounds kSizeOrNone{0, limits::kWidth};
constexpr Bounds kHeads{1, limits::kHeads};
constexpr Bounds kFewOrNone{0, limits::kHeads};
constexpr Bounds kLengthOrNone{0, limits::kExtent};
constexpr Bounds kBit{0, 1};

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
}

void add_mixers(Fields& fields, Model& model) {
  const auto parse = [&model](std::string_view text) {
    std::string list(text);
    std::erase_if(list, [](char letter) { return letter == '[' || letter == ']' || letter == '"'; });
    model.mixers.clear();
    for (const std::string& name : split(list, ',')) model.mixers.emplace_back(mixer_named(lower(name)).name);
  };
  const auto print = [&model] {
    return model.mixers.empty() ? "[]" : fmt::format(R"(["{}"])", join(model.mixers, R"(", ")"));
  };
  fields.add({"mixers", "what mixes the tokens in each layer; repeats; empty for attention in all", parse,
              print, false});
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
  for (const Module module : all_values<Module>()) {
    fields.add(fmt::format("quantization.{}", name_of(module)), quantization.converted[module], "converted");
  }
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
  add_quantization(fields, model.quantization);
  return fields;
}

}  // namespace tilesim
