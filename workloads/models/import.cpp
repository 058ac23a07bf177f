#include "workloads/models/import.hpp"

#include <algorithm>

#include <set>
#include "support/limits.hpp"
#include "support/spelling.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/models/text_config.hpp"

namespace tilesim {
namespace {

// The shortest pattern that, repeated, gives these layers.
LayerPattern shortest_pattern(LayerPattern layers) {
  Count period = 1;
  while (!std::equal(layers.begin() + period, layers.end(), layers.begin())) ++period;
  layers.resize(static_cast<std::size_t>(period));
  return layers == LayerPattern{1} ? LayerPattern{} : layers;
}

Activation activation_named(std::string_view name) {
  if (name == "silu" || name == "swish" || name == "swiglu") return Activation::silu;
  if (name == "gelu" || name == "gelu_pytorch_tanh") return Activation::gelu;
  if (name == "relu" || name == "relu2") return Activation::relu;
  if (name.starts_with("gelu_") || name == "quick_gelu") return Activation::gelu_new;
  throw InputError("the activation '{}' is not modelled", name);
}

class Importer {
 public:
  explicit Importer(const TextConfig& text) : text_(text), config_(text.config), family_(text.family) {}

  Model run() {
    for (const auto& [key, value] : family_.model) fields_.set(key, value);
    read_sizes();
    read_features();
    read_heads();
    read_block();
    read_positions();
    read_window();
    read_mixers();
    read_experts();
    check();
    model_.notes = notes_;
    return model_;
  }

 private:
  // Sets the model's `key` from the config's `source`, if that has a value.
  bool copy(std::string_view source, std::string_view key) {
    sources_.emplace_back(key, text_.spelling(source));
    if (!config_.table(source).empty()) throw InputError("{}: expected a value, not an object", source);
    if (const std::string hint = misspelling_of(source); !hint.empty()) notes_.push_back(hint);
    if (!config_.has(source)) return false;
    at_place(text_.spelling(source), [&] {
      if (parse_scale(config_.text(source))) throw InputError("'{}' is not a number", config_.text(source));
      // A size may stand for a flag.
      const std::string text = config_.text(source);
      fields_.find(key)->parse(model_.mixer_sizes.contains(key) && (text == "true" || text == "false")
                                   ? (text == "true" ? "1" : "0")
                                   : text);
    });
    return true;
  }

  // A config has many keys that are no business of ours, so only one that stands in for ours is suspect.
  std::string misspelling_of(std::string_view source) const {
    const std::string meant = text_.spelling(source);
    const auto is_meant = [&](const std::string& key) { return key == meant || key == source; };
    if (std::ranges::any_of(text_.keys, is_meant)) return "";
    const auto typed =
        std::ranges::find_if(text_.keys, [&](const auto& key) { return is_misspelling(key, meant); });
    if (typed == text_.keys.end()) return "";
    return fmt::format("the config's key '{}' is not read; did you mean '{}'?", *typed, meant);
  }

  void require(std::string_view source, std::string_view key) {
    if (copy(source, key)) return;
    const std::string hint = misspelling_of(source);
    throw InputError("{}: is needed, but missing or null{}", text_.spelling(source),
                     hint.empty() ? "" : "; " + hint);
  }

  Count positive(std::string_view source, Count otherwise) const {
    const Count value = config_.count(source, otherwise);
    if (value < 1 || value > limits::kWidth)
      throw InputError("{}: is needed, from 1 to {}", source, limits::kWidth);
    return value;
  }

  template <class Holds>
  LayerPattern pattern_where(const Holds& holds) const {
    LayerPattern layers;
    for (Count index = 0; index < model_.layers; ++index) layers.push_back(holds(index) ? 1 : 0);
    return shortest_pattern(std::move(layers));
  }

  void read_sizes() {
    require("num_hidden_layers", "layers");
    require("hidden_size", "hidden");
    require("num_attention_heads", "heads");
    require("vocab_size", "vocab");
    copy("max_position_embeddings", "trained_length");
    const std::string ratio = family_.rule("ffn_ratio");
    if (!copy("intermediate_size", "intermediate") && !ratio.empty()) {
      model_.intermediate = parse_count(ratio) * model_.hidden;
    }
    // As in Meta's reference code: a gated FFN takes two thirds of the stated width, rounded up.
    if (config_.flag("block_auto_adjust_ff_dim")) {
      model_.intermediate = 2 * model_.intermediate / 3;
      if (config_.has("block_ffn_dim_multiplier")) {
        const double factor = at_place("block_ffn_dim_multiplier", [&] {
          return parse_number(config_.text("block_ffn_dim_multiplier"));
        });
        const double scaled =
            std::clamp(factor * as_double(model_.intermediate), 0.0, as_double(limits::kWidth));
        model_.intermediate = round_up(static_cast<Count>(scaled), positive("block_multiple_of", 1));
      }
    }
    copy("type_vocab_size", "token_types");
    copy("word_embed_proj_dim", "embedding_dim");
    if (model_.embedding_dim == model_.hidden) model_.embedding_dim = 0;
  }

  void read_features() {
    copy("tie_word_embeddings", "tied_head");
    for (const auto& [flag, keys] : family_.switches) {
      for (const std::string& key : split(keys, ',')) copy(flag, key);
    }
    const std::string source = family_.rule("activation").empty() ? "hidden_act" : family_.rule("activation");
    if (config_.has(source)) {
      model_.activation = at_place(source, [&] { return activation_named(config_.text(source)); });
    }
    const std::string qk_norm = family_.rule("qk_norm");
    if (!qk_norm.empty() && (config_.flag("use_qk_norm") || config_.flag("qk_layernorm"))) {
      model_.qk_norm = parse_name<QkNorm>(qk_norm);
    }
    if (model_.encoder && config_.flag("is_decoder")) {
      throw InputError("is_decoder: {} as a decoder is not modelled", family_.name);
    }
  }

  void read_heads() {
    model_.kv_heads = model_.heads;
    if (family_.rule("attention") == "latent") {
      require("kv_lora_rank", "latent.kv_rank");
      require("qk_rope_head_dim", "latent.rope_dim");
      require("v_head_dim", "latent.v_dim");
      require("qk_nope_head_dim", "head_dim");
      copy("q_lora_rank", "latent.q_rank");
      model_.head_dim += model_.latent.rope_dim;
      if (model_.latent.kv_rank == 0) throw InputError("kv_lora_rank: must be at least 1");
      return;
    }
    if (config_.has("kv_lora_rank")) {
      throw InputError("kv_lora_rank: model_type {} has no latent attention", family_.name);
    }
    if (!copy("head_dim", "head_dim") && model_.hidden % model_.heads == 0) {
      model_.head_dim = model_.hidden / model_.heads;
    }
    if (config_.flag("multi_query") && !config_.flag("new_decoder_architecture")) {
      model_.kv_heads = 1;
    } else {
      copy("num_key_value_heads", "kv_heads");
    }
  }

  void read_block() {
    if (config_.flag("use_parallel_residual")) model_.block = Block::parallel_two_norms;
    if (config_.flag("parallel_attn") || config_.flag("new_decoder_architecture")) {
      const Count norms =
          positive("num_ln_in_parallel_attn", config_.flag("new_decoder_architecture") ? 2 : 1);
      model_.block = norms == 1 ? Block::parallel : Block::parallel_two_norms;
    }
    if (!config_.flag("do_layer_norm_before", true)) model_.block = Block::post_norm;
    if (model_.block == Block::post_norm || config_.flag("_remove_final_layer_norm"))
      model_.final_norm = false;
  }

  void read_positions() {
    if (config_.flag("alibi")) model_.positions = Positions::alibi;
    const std::string type = config_.text("position_embedding_type");
    if (model_.positions == Positions::learned && !type.empty() && type != "absolute") {
      throw InputError("position_embedding_type: '{}' is not modelled", type);
    }
    for (const auto* source :
         {"partial_rotary_factor", "rotary_pct", "rope_parameters.partial_rotary_factor"}) {
      copy(source, "rotary_share");
    }
    if (config_.has("rotary_dim") && model_.head_dim > 0) {
      model_.rotary_share = as_double(positive("rotary_dim", 0)) / as_double(model_.head_dim);
      if (model_.rotary_share > 1) throw InputError("rotary_dim: is more than a head's {}", model_.head_dim);
    }
  }

  void read_window() {
    const std::vector<std::string> types = config_.list("layer_types");
    if (!types.empty() && std::ssize(types) != model_.layers) {
      throw InputError("layer_types: lists {} layers, but {} is {}", types.size(),
                       text_.spelling("num_hidden_layers"), model_.layers);
    }
    if (config_.flag("use_sliding_window", true)) copy("sliding_window", "window");
    if (model_.window == 0) {
      if (std::ranges::count(types, "sliding_attention") == 0) return;
      throw InputError("sliding_window: is missing or switched off, but layer_types has sliding_attention");
    }
    const std::string rule = family_.rule("window_layers");
    const Count boundary = config_.count("max_window_layers");
    const Count period = rule == "periodic" ? positive("sliding_window_pattern", 0) : 0;
    model_.window_pattern = pattern_where([&](Count index) {
      if (!types.empty()) return types[static_cast<std::size_t>(index)] == "sliding_attention";
      if (rule == "late") return index >= boundary;
      if (rule == "early_alternate") return index < boundary && index % 2 == 0;
      return period == 0 || (index + 1) % period != 0;
    });
    if (model_.window_pattern == LayerPattern{0}) {
      model_.window = 0;
      model_.window_pattern.clear();
    }
  }

  // A config lists each layer's type, or else the layers that attend.
  void read_mixers() {
    const std::string others = family_.rule("other_layers");
    if (others.empty()) return;
    const std::vector<std::string> types = config_.list("layer_types");
    const std::vector<std::string> attending = config_.list("full_attn_idxs");
    if (types.empty() && attending.empty()) return;
    for (std::size_t index = 0; std::cmp_less(index, model_.layers); ++index) {
      const std::string own = !types.empty() ? family_.rule("layer_types." + types[index])
                              : std::ranges::count(attending, std::to_string(index)) == 0 ? others
                                                                                          : "";
      model_.mixers.push_back(own.empty() ? "attention" : own);
    }
  }

  void read_experts() {
    const std::string width = family_.rule("expert_width");
    if (width.empty()) {
      for (const auto* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
        if (config_.count(key) > 1) throw InputError("{}: model_type {} has no experts", key, family_.name);
      }
      return;
    }
    Experts& experts = model_.experts;
    require("num_experts", "experts.count");
    require("num_experts_per_tok", "experts.top_k");
    require(width, "experts.intermediate");
    copy("first_k_dense_replace", "experts.first_layer");
    copy("shared_expert_intermediate_size", "experts.shared_intermediate");
    if (config_.count("n_shared_experts") != 0) {
      const Count shared = positive("n_shared_experts", 0) * experts.intermediate;
      at_place("n_shared_experts",
               [&] { fields_.set("experts.shared_intermediate", std::to_string(shared)); });
    }
    std::set<Count> dense;
    for (const std::string& index : config_.list("mlp_only_layers")) {
      dense.insert(at_place("mlp_only_layers", [&] { return parse_count(index); }));
    }
    // DeepSeek's period counts layers from 0, and Qwen's from 1.
    const Count frequency = positive("moe_layer_freq", 1);
    const Count step = positive("decoder_sparse_step", 1);
    experts.pattern = pattern_where([&](Count index) {
      return index % frequency == 0 && (index + 1) % step == 0 && !dense.contains(index);
    });
  }

  // Names the config's key in place of the model's.
  void check() const {
    try {
      check_model(model_);
    } catch (const InputError& error) {
      const std::string_view complaint = error.what();
      const std::string_view key = complaint.substr(0, complaint.find(':'));
      const auto source = std::ranges::find(sources_, key, &Setting::first);
      if (source == sources_.end()) throw;
      throw InputError("{}{}", source->second, complaint.substr(key.size()));
    }
  }

  const TextConfig& text_;
  const Config& config_;
  const ModelFamily& family_;
  std::vector<std::string> notes_ = text_.notes;
  Model model_;
  Fields fields_ = fields_of(model_);
  Settings sources_;  // the config's key for each of the model's
};

}  // namespace

Model import_config(const Config& config) {
  const TextConfig text = text_config_of(config);
  const auto read = [&] { return Importer(text).run(); };
  Model model = text.table.empty() ? read() : at_place(text.table, read);
  for (const std::string_view key : {"quantization_config", "compression_config"}) {
    const Config quantization = config.table(key).empty() ? text.config.table(key) : config.table(key);
    if (!quantization.empty()) at_place(key, [&] { import_quantization(quantization, model); });
  }
  return model;
}

}  // namespace tilesim
