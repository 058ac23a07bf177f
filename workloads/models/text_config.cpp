#include "workloads/models/text_config.hpp"

#include <algorithm>
#include <array>

#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

// Keys that betray a feature, in whatever family they turn up.
constexpr std::array<std::pair<std::string_view, std::string_view>, 20> kUnmodelled{{
    {"hybrid_override_pattern", "state-space (Mamba) layers"},
    {"mamba_d_state", "state-space (Mamba) layers"},
    {"ssm_state_size", "state-space (Mamba) layers"},
    {"state_size", "state-space (Mamba) layers"},
    {"linear_num_key_heads", "linear-attention layers"},
    {"linear_attn_config", "linear-attention layers"},
    {"attn_type_list", "linear-attention layers"},
    {"block_configs", "layers that each have their own shape"},
    {"is_encoder_decoder", "encoder-decoder models"},
    {"add_cross_attention", "cross-attention layers"},
    {"cross_attention_layers", "cross-attention layers"},
    {"attention_chunk_size", "chunked attention layers"},
    {"index_topk", "sparse attention layers with an indexer"},
    {"blocksparse_block_size", "block-sparse attention layers"},
    {"dual_chunk_attention_config", "dual-chunk attention layers"},
    {"num_kv_shared_layers", "layers that share a KV cache"},
    {"attn_output_gate", "gated attention layers"},
    {"use_bidirectional_attention", "decoders with bidirectional attention"},
    {"zero_expert_num", "zero-computation experts"},
    {"moe_latent_size", "experts in a latent space"},
}};

bool is_set(const Config& config, std::string_view key) {
  const std::string value = config.text(key);
  return (!value.empty() && value != "false" && value != "0") || !config.table(key).empty();
}

void refuse_unmodelled(const Config& config, const ModelFamily& family) {
  for (const std::string& type : config.list("layer_types")) {
    if (type != "full_attention" && type != "sliding_attention" && type != "attention" &&
        family.rule("layer_types." + type).empty()) {
      throw InputError("layer_types: {} layers are not modelled", type);
    }
  }
  for (const auto& [key, feature] : kUnmodelled) {
    if (is_set(config, key)) throw InputError("{}: {} are not modelled", key, feature);
  }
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

std::vector<std::string> parts_left_out(const Config& file, const Config& text) {
  std::vector<std::string> notes;
  for (const std::string tower : {"vision", "audio"}) {
    if (is_set(file, tower + "_config")) {
      notes.push_back(fmt::format("the {} tower is ignored: only the language model is simulated", tower));
    }
  }
  if (is_set(text, "num_nextn_predict_layers")) {
    notes.emplace_back("the multi-token-prediction layer is ignored");
  }
  if (file.text("architectures").find("Classification") != std::string::npos) {
    notes.emplace_back("the classifier is ignored: this is the language model under it");
  }
  return notes;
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
  refuse_unmodelled(text.config, text.family);
  refuse_unmodelled(file, text.family);
  if (type.empty()) throw InputError("model_type: is needed, to tell what the config leaves unsaid");
  if (text.family.name.empty()) {
    throw InputError("model_type: the architecture '{}' is not modelled; these are: {}", type,
                     join(family_catalog().names(), ", "));
  }
  text.notes = parts_left_out(file, text.config);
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
