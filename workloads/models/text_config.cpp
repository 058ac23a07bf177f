#include "workloads/models/text_config.hpp"

#include <algorithm>

#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

// Keys that betray a feature, in a family whose rules do not say that it `reads` them.
constexpr std::pair<std::string_view, std::string_view> kUnmodelled[]{
    {"compress_ratios compress_rates o_lora_rank", "compressed sparse attention layers"},
    {"hc_mult altup_num_inputs", "several residual streams"},
    {"hybrid_override_pattern mamba_d_state ssm_state_size state_size attn_layer_indices attn_layer_period",
     "state-space (Mamba) layers of this kind"},
    {"linear_num_key_heads linear_attn_config attn_type_list full_attention_interval",
     "linear-attention layers of this kind"},
    {"block_configs per_layer_config num_attention_heads_per_layer global_head_dim swa_head_dim "
     "hybrid_layer_pattern",
     "layers that each have their own shape"},
    {"is_encoder_decoder", "encoder-decoder models"},
    {"add_cross_attention cross_attention_layers", "cross-attention layers"},
    {"attention_chunk_size", "chunked attention layers of this kind"},
    {"index_topk sparse_attention_config", "sparse attention layers of this kind"},
    {"blocksparse_block_size", "block-sparse attention layers"},
    {"dual_chunk_attention_config", "dual-chunk attention layers"},
    {"num_kv_shared_layers", "layers that share a KV cache in this way"},
    {"hidden_size_per_layer_input ngram_vocab_size_ratio engram_config", "further embeddings of this kind"},
    {"attn_output_gate use_gated_attention headwise_attn_output_gate elementwise_attn_output_gate",
     "gated attention layers of this kind"},
    {"use_bidirectional_attention", "decoders with bidirectional attention"},
    {"zero_expert_num", "zero-computation experts"},
    {"moe_latent_size routed_expert_hidden_size", "experts in a latent space of this kind"},
    {"shared_intermediate_size moe_shared_expert_intermediate_size", "shared experts of this kind"},
    {"total_ut_steps num_loops", "layers that run several times"},
    {"dflash_config", "drafters that fill a block at once (DFlash)"},
    {"medusa_num_heads", "Medusa's heads"},
};

void refuse_unmodelled(const Config& config, const ModelFamily& family) {
  const std::vector<std::string> read = split(family.rule("reads"), ',');
  for (const auto& [keys, feature] : kUnmodelled) {
    for (const std::string& key : split(keys, ' ')) {
      if (config.is_set(key) && std::ranges::count(read, key) == 0)
        throw InputError("{}: {} are not modelled", key, feature);
    }
  }
  for (const std::string& type : config.list("layer_types")) {
    if (type != "full_attention" && type != "sliding_attention" && type != "attention" &&
        family.rule("layer_types." + type).empty()) {
      throw InputError("layer_types: {} layers are not modelled", type);
    }
  }
}

// Nemotron-H spells its layers with a letter each, or lists them under another key.
void spell_out_layers(Config& config) {
  std::vector<std::string> types = config.list("layers_block_type");
  if (types.empty()) {
    for (const char letter : config.text("hybrid_override_pattern"))
      types.emplace_back(letter == '*'   ? "attention"
                         : letter == 'M' ? "mamba"
                         : letter == 'E' ? "moe"
                         : letter == '-' ? "mlp"
                                         : std::string(1, letter));
  }
  if (types.empty() || config.has("layer_types")) return;
  config.fill("num_hidden_layers", std::to_string(types.size()));
  config.set("layer_types", std::move(types));
}

// Its name is empty for a type that is not modelled.
ModelFamily family_of_type(const std::string& type) {
  const std::string stem = type.ends_with("_text") ? type.substr(0, type.rfind('_')) : type;
  return has_family(stem) ? load_family(stem) : ModelFamily{};
}

void apply_aliases(TextConfig& text) {
  for (const auto& [usual, others] : text.family.aliases) {
    const std::vector<std::string> names = split(others, ',');
    const auto given = std::ranges::find_if(names, [&](const auto& name) { return text.config.has(name); });
    if (given == names.end()) {
      if (!text.config.has(usual) && !names.empty()) text.spellings.emplace_back(usual, names.front());
      continue;
    }
    const std::string value = text.config.text(*given);
    if (text.config.has(usual) && text.config.text(usual) != value) {
      throw InputError("{}: is {}, but {} is {}", *given, value, usual, text.config.text(usual));
    }
    text.config.set(usual, value);
    text.spellings.emplace_back(usual, *given);
  }
}

}  // namespace

std::string TextConfig::spelling(std::string_view key) const {
  const auto found = std::ranges::find(spellings, key, &Setting::first);
  return found == spellings.end() ? std::string(key) : found->second;
}

TextConfig text_config_of(const Config& file) {
  TextConfig text{file};
  for (const std::string_view table : {"language_config", "llm_config", "text_config"}) {
    if (file.table(table).empty()) continue;
    text.config = file.table(table);
    text.table = table;
  }
  const std::string type = (text.config.has("model_type") ? text.config : file).text("model_type");
  text.family = family_of_type(type);
  spell_out_layers(text.config);
  refuse_unmodelled(text.config, text.family);
  refuse_unmodelled(file, text.family);
  if (type.empty()) throw InputError("model_type: is needed, to tell what the config leaves unsaid");
  if (text.family.name.empty()) {
    throw InputError("model_type: the architecture '{}' is not modelled; these are: {}", type,
                     join(family_catalog().names(), ", "));
  }
  text.keys = text.config.members();
  apply_aliases(text);
  if (file.has("tie_word_embeddings")) {
    text.config.fill("tie_word_embeddings", file.text("tie_word_embeddings"));
  }
  for (const auto& [key, value] : text.family.defaults) text.config.fill(key, value);
  if (!text.table.empty()) {
    for (const auto& [key, value] : text.family.sizes) text.config.fill(key, value);
  }
  return text;
}

}  // namespace tilesim
