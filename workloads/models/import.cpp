#include "workloads/models/import.hpp"

#include "support/limits.hpp"
#include "workloads/models/config_reader.hpp"

namespace tilesim {
namespace {

Activation activation_named(std::string_view name) {
  if (name == "silu" || name == "swish" || name == "swiglu") return Activation::silu;
  if (name == "gelu" || name == "gelu_pytorch_tanh") return Activation::gelu;
  if (name == "relu" || name == "relu2") return Activation::relu;
  if (name.starts_with("gelu_") || name == "quick_gelu") return Activation::gelu_new;
  throw InputError("the activation '{}' is not modelled", name);
}

void read_sizes(ConfigReader& in) {
  in.require("num_hidden_layers", "layers");
  in.require("hidden_size", "hidden");
  in.require("num_attention_heads", "heads");
  in.require("vocab_size", "vocab");
  in.copy("max_position_embeddings", "trained_length");
  const std::string ratio = in.family.rule("ffn_ratio");
  const std::string width = in.family.rule("dense_width");
  if (!in.copy(width.empty() ? "intermediate_size" : width, "intermediate") && !ratio.empty()) {
    in.model.intermediate = parse_count(ratio) * in.model.hidden;
  }
  // As in Meta's reference code: a gated FFN takes two thirds of the stated width, rounded up.
  if (in.config.flag("block_auto_adjust_ff_dim")) {
    in.model.intermediate = 2 * in.model.intermediate / 3;
    if (in.config.has("block_ffn_dim_multiplier")) {
      const double factor = at_place("block_ffn_dim_multiplier", [&] {
        return parse_number(in.config.text("block_ffn_dim_multiplier"));
      });
      const double scaled =
          std::clamp(factor * as_double(in.model.intermediate), 0.0, as_double(limits::kWidth));
      in.model.intermediate = round_up(static_cast<Count>(scaled), in.positive("block_multiple_of", 1));
    }
  }
  in.copy("type_vocab_size", "token_types");
  in.copy("word_embed_proj_dim", "embedding_dim");
  if (in.model.embedding_dim == in.model.hidden) in.model.embedding_dim = 0;
}

void read_features(ConfigReader& in) {
  if (in.family.rule("never_tied").empty()) in.copy("tie_word_embeddings", "tied_head");
  for (const auto& [flag, keys] : in.family.switches) {
    for (const std::string& key : split(keys, ',')) in.copy(flag, key);
  }
  const std::string source =
      in.family.rule("activation").empty() ? "hidden_act" : in.family.rule("activation");
  if (in.config.has(source)) {
    in.model.activation = at_place(source, [&] { return activation_named(in.config.text(source)); });
  }
  const std::string qk_norm = in.family.rule("qk_norm");
  if (!qk_norm.empty() && (in.config.flag("use_qk_norm") || in.config.flag("qk_layernorm"))) {
    in.model.qk_norm = parse_name<QkNorm>(qk_norm);
  }
  if (in.config.is_set("use_bidirectional_attention") &&
      in.config.text("use_bidirectional_attention") != "vision")
    throw InputError("use_bidirectional_attention: decoders with bidirectional attention are not modelled");
  if (in.model.encoder && in.config.flag("is_decoder")) {
    throw InputError("is_decoder: {} as a decoder is not modelled", in.family.name);
  }
}

void read_heads(ConfigReader& in) {
  in.model.kv_heads = in.model.heads;
  if (in.family.rule("attention") == "latent") {
    in.require("kv_lora_rank", "latent.kv_rank");
    in.require("qk_rope_head_dim", "latent.rope_dim");
    in.require("v_head_dim", "latent.v_dim");
    in.require("qk_nope_head_dim", "head_dim");
    in.copy("q_lora_rank", "latent.q_rank");
    in.model.head_dim += in.model.latent.rope_dim;
    if (in.model.latent.kv_rank == 0) throw InputError("kv_lora_rank: must be at least 1");
    return;
  }
  if (in.config.has("kv_lora_rank")) {
    throw InputError("kv_lora_rank: model_type {} has no latent attention", in.family.name);
  }
  if (!in.copy("head_dim", "head_dim") && in.model.hidden % in.model.heads == 0) {
    in.model.head_dim = in.model.hidden / in.model.heads;
  }
  if (in.config.count("v_head_dim", in.model.head_dim) != in.model.head_dim)
    throw InputError("v_head_dim: values that are narrower or wider than keys are not modelled");
  if (in.config.flag("multi_query") && !in.config.flag("new_decoder_architecture")) {
    in.model.kv_heads = 1;
  } else {
    in.copy("num_key_value_heads", "kv_heads");
  }
}

void read_block(ConfigReader& in) {
  if (in.config.flag("use_parallel_residual")) in.model.block = Block::parallel_two_norms;
  if (in.config.flag("parallel_attn") || in.config.flag("new_decoder_architecture")) {
    const Count norms =
        in.positive("num_ln_in_parallel_attn", in.config.flag("new_decoder_architecture") ? 2 : 1);
    in.model.block = norms == 1 ? Block::parallel : Block::parallel_two_norms;
  }
  if (!in.config.flag("do_layer_norm_before", true)) in.model.block = Block::post_norm;
  if (in.model.block == Block::post_norm || in.config.flag("_remove_final_layer_norm"))
    in.model.final_norm = false;
}

void read_positions(ConfigReader& in) {
  if (in.config.flag("alibi")) in.model.positions = Positions::alibi;
  const std::string type = in.config.text("position_embedding_type");
  if (in.model.positions == Positions::none && type == "rope") in.model.positions = Positions::rotary;
  if (in.model.positions == Positions::learned && !type.empty() && type != "absolute") {
    throw InputError("position_embedding_type: '{}' is not modelled", type);
  }
  for (const auto* source :
       {"partial_rotary_factor", "rotary_pct", "rope_parameters.partial_rotary_factor"}) {
    in.copy(source, "rotary_share");
  }
  if (in.config.has("rotary_dim") && in.model.head_dim > 0) {
    in.model.rotary_share = as_double(in.positive("rotary_dim", 0)) / as_double(in.model.head_dim);
    if (in.model.rotary_share > 1)
      throw InputError("rotary_dim: is more than a head's {}", in.model.head_dim);
  }
}

// Granite and Bamba may leave the width of a Mamba head to follow from the others.
void settle_mamba_heads(Config& config) {
  if (config.text("mamba_d_head") != "auto") return;
  const double inner = product(config.count("mamba_expand", 2), config.count("hidden_size"));
  config.set(
      "mamba_d_head",
      fmt::format("{}", std::floor(inner / as_double(std::max<Count>(1, config.count("mamba_n_heads"))))));
}

void read_state_format(ConfigReader& in) {
  for (const auto* key : {"mamba_ssm_dtype", "mamba_ssm_cache_dtype"}) {
    const std::string name = in.config.text(key);
    if (name == "bfloat16" || name == "float16")
      in.model.state_dtype = name == "float16" ? DType::fp16 : DType::bf16;
  }
}

// The class that a config names says what stands on its last layer.
void read_head(ConfigReader& in, const Config& file) {
  Model& model = in.model;
  const std::vector<std::string> classes = file.list("architectures");
  const std::string name = classes.empty() ? "" : lower(classes.front());
  const auto says = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (says("eagle") || in.config.has("draft_vocab_size")) {
    model.draft = says("eagle3") || in.config.has("draft_vocab_size") ? Draft::eagle3 : Draft::eagle;
    model.tied_head = false;
    in.copy("draft_vocab_size", "head_outputs");
    in.copy("target_hidden_size", "target_hidden");
    if (const auto taps = in.config.list("eagle_config.eagle_aux_hidden_state_layer_ids").size();
        taps != 0 && taps != 3)
      throw InputError("eagle_config: a drafter that takes in {} layers is not modelled; 3 are", taps);
    if (model.draft == Draft::eagle3 && model.layers > 1)
      throw InputError("num_hidden_layers: an EAGLE-3 drafter of several layers is not modelled");
  } else if (says("draft") || says("medusa")) {
    throw InputError("architectures: the drafter {} is not modelled; EAGLE's are", classes.front());
  } else if (model.encoder) {
    if (says("classification"))
      model.notes.emplace_back("the classifier is ignored: this is the language model under it");
  } else if (says("classification") || says("reward") || says("questionanswering")) {
    const auto labels = std::ssize(file.table("id2label").members());
    model.head_outputs =
        labels > 0 ? labels : std::clamp<Count>(file.count("num_labels", 2), 1, limits::kWidth);
    model.tied_head = model.bias.head = false;
  } else if (name.ends_with("model") && !name.ends_with("headmodel") && !name.ends_with("headsmodel") &&
             !name.ends_with("lmmodel")) {
    model.head = false;
  }
  model.mtp =
      std::ranges::any_of(names("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules"),
                          [&](auto key) { return in.config.is_set(key); });
}

Model read_text_model(const TextConfig& text, const Config& file) {
  ConfigReader in(text);
  for (const auto& [key, value] : in.family.model) in.fields.set(key, value);
  read_sizes(in);
  read_features(in);
  read_heads(in);
  read_block(in);
  read_positions(in);
  read_layers(in);
  read_experts(in);
  read_state_format(in);
  read_head(in, file);
  in.check();
  return in.model;
}

}  // namespace

Model import_config(const Config& config) {
  TextConfig text = text_config_of(config);
  settle_mamba_heads(text.config);
  const auto read = [&] { return read_text_model(text, config); };
  Model model = text.table.empty() ? read() : at_place(text.table, read);
  import_vision(config, model);
  // MLX repeats its table under the usual key.
  for (const std::string_view key : {"quantization", "quantization_config", "compression_config"}) {
    const Config quantization = config.table(key).empty() ? text.config.table(key) : config.table(key);
    if (quantization.empty()) continue;
    at_place(key, [&] { import_quantization(quantization, text.family, model); });
    break;
  }
  return model;
}

}  // namespace tilesim
