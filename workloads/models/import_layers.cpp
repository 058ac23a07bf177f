// What differs from one layer of a config to the next: windows, mixers, indexers and experts.
#include "workloads/models/config_reader.hpp"

namespace tilesim {
namespace {

const std::string& at_layer(const std::vector<std::string>& entries, Count index) {
  return entries[static_cast<std::size_t>(index)];
}

// Llama 4's chunked layers are those that have rotary positions.
void read_chunks(ConfigReader& in, const std::vector<std::string>& types) {
  if (!in.copy("attention_chunk_size", "window")) return;
  const std::vector<std::string> rotated = in.of_layers("no_rope_layers");
  const Count period = in.positive("no_rope_layer_interval", 4);
  in.model.window_chunks = true;
  in.model.global.rotary = false;
  in.model.window_pattern = in.pattern_where([&](Count index) {
    if (!types.empty()) return at_layer(types, index) == "chunked_attention";
    return rotated.empty() ? (index + 1) % period != 0 : at_layer(rotated, index) != "0";
  });
}

void read_window(ConfigReader& in, const std::vector<std::string>& types) {
  Model& model = in.model;
  const std::string rule = in.family.rule("window_layers");
  if (rule == "chunked") return read_chunks(in, types);
  if (in.config.flag("use_sliding_window", true)) in.copy("sliding_window", "window");
  if (model.window == 0) {
    if (std::ranges::count(types, "sliding_attention") == 0) return;
    throw InputError("sliding_window: is missing or switched off, but layer_types has sliding_attention");
  }
  const Count boundary = in.config.count("max_window_layers");
  const Count period = rule.starts_with("periodic") ? in.positive("sliding_window_pattern", 0) : 0;
  model.window_pattern = in.pattern_where([&](Count index) {
    if (rule == "periodic_but_last" && index == model.layers - 1) return false;
    if (!types.empty()) return at_layer(types, index) == "sliding_attention";
    if (rule == "late") return index >= boundary;
    if (rule == "early_alternate") return index < boundary && index % 2 == 0;
    return period == 0 || (index + 1) % period != 0;
  });
  if (model.window_pattern == LayerPattern{0}) {
    model.window = 0;
    model.window_pattern.clear();
  }
}

// Without `layer_types`, a config lists the layers that attend, or gives their period.
std::function<bool(Count)> attending_layers(const ConfigReader& in) {
  if (in.config.has("linear_attn_config.full_attn_layers"))
    return in.listed("linear_attn_config.full_attn_layers", 1);
  if (in.config.has("full_attention_interval")) {
    return [period = in.positive("full_attention_interval", 0)](Count index) {
      return (index + 1) % period == 0;
    };
  }
  const std::string key = in.family.rule("attending_layers");
  if (in.config.has(key) || in.family.rule("unlisted_layers") == "other") return in.listed(key);
  if (in.family.rule("unlisted_layers") != "attention")
    throw InputError("layer_types: is needed, to tell which layers attend");
  return [](Count /*index*/) { return true; };
}

// In a family with `lone_branches`, a layer is a mixer or an FFN, and never both.
void read_mixers(ConfigReader& in, const std::vector<std::string>& types) {
  const std::string others = in.family.rule("other_layers");
  if (others.empty()) return;
  Model& model = in.model;
  const auto attends = types.empty() ? attending_layers(in) : nullptr;
  for (Count index = 0; index < model.layers; ++index) {
    const std::string own = !types.empty()   ? in.family.rule("layer_types." + at_layer(types, index))
                            : attends(index) ? ""
                                             : others;
    model.mixers.push_back(own.empty() ? "attention" : own);
  }
  if (!in.family.rule("lone_branches").empty())
    model.ffn_pattern =
        in.pattern_where([&](Count index) { return at_layer(model.mixers, index) == "none"; });
  shorten(model.mixers);
  if (model.mixers == std::vector<std::string>{"attention"}) model.mixers.clear();
}

// Newer configs give the sizes of each global layer, where older ones give them once.
void read_global_layers(ConfigReader& in) {
  if (!in.copy("global_head_dim", "global.head_dim")) return;
  if (in.model.global.keys_as_values) in.copy("num_global_key_value_heads", "global.kv_heads");
  const Config layers = in.config.table("per_layer_config");
  const std::vector<std::string> names = layers.members();
  for (const std::string& name : names) {
    const Config own = layers.table(name);
    const Config first = layers.table(names.front());
    const Count index = at_place("per_layer_config", [&] { return parse_count(name); });
    const auto alike = [&](const std::string& key) {
      return (key == "head_dim" || key == "num_key_value_heads") && own.text(key) == first.text(key);
    };
    if (index < 0 || layer_kind(in.model, index).window > 0 || own.size() != first.size() ||
        !std::ranges::all_of(own.members(), alike))
      throw InputError("per_layer_config: layers that each have their own shape are not modelled");
  }
  if (names.empty()) return;
  in.copy(fmt::format("per_layer_config.{}.head_dim", names.front()), "global.head_dim");
  in.copy(fmt::format("per_layer_config.{}.num_key_value_heads", names.front()), "global.kv_heads");
}

void read_indexer(ConfigReader& in) {
  if (!in.copy("index_topk", "indexer.top_k")) return;
  in.copy("index_n_heads", "indexer.heads");
  in.copy("index_head_dim", "indexer.head_dim");
  std::vector<std::string> types = in.of_layers("indexer_types");
  if (types.empty()) types = in.config.list("index_topk_pattern");
  if (types.size() == 1) {
    const std::string letters = std::exchange(types, {}).front();
    for (const char letter : letters) types.emplace_back(1, letter);
  }
  if (!types.empty() && std::ssize(types) != in.model.layers)
    throw InputError("index_topk_pattern: has {} layers of {}", types.size(), in.model.layers);
  const Count period = std::max<Count>(1, in.config.count("index_topk_freq", 1));
  const Count offset = std::clamp<Count>(in.config.count("index_skip_topk_offset", 2), 0, in.model.layers);
  in.model.indexer.pattern = in.pattern_where([&](Count index) {
    return types.empty() ? std::max<Count>(index - offset + 1, 0) % period == 0
                         : !lower(at_layer(types, index)).starts_with('s');
  });
}

void read_expert_layers(ConfigReader& in) {
  Experts& experts = in.model.experts;
  const std::vector<std::string> kinds = in.of_layers("mlp_layer_types");
  const std::vector<std::string> types = in.of_layers("layer_types");
  const auto dense = in.listed("mlp_only_layers");
  const auto sparse = in.listed("moe_layers");
  // DeepSeek's period counts layers from 0, and Qwen's from 1.
  const Count frequency = in.positive("moe_layer_freq", 1);
  const Count step = in.positive("decoder_sparse_step", 1);
  if (kinds.empty()) {
    in.copy("first_k_dense_replace", "experts.first_layer");
  } else {
    experts.first_layer = std::ranges::find(kinds, "sparse") - kinds.begin();
  }
  experts.pattern = in.pattern_where([&](Count index) {
    if (!kinds.empty()) return index < experts.first_layer || at_layer(kinds, index) == "sparse";
    if (!in.family.rule("lone_branches").empty()) return !types.empty() && at_layer(types, index) != "mlp";
    if (in.config.has("moe_layers")) return sparse(index);
    return index % frequency == 0 && (index + 1) % step == 0 && !dense(index);
  });
}

bool has_experts(const ConfigReader& in) {
  if (!in.family.rule("lone_branches").empty())
    return std::ranges::count(in.config.list("layer_types"), "moe") > 0;
  const std::string condition = in.family.rule("experts_if");
  return condition.empty() || in.config.is_set(condition);
}

}  // namespace

void read_layers(ConfigReader& in) {
  const std::vector<std::string> types = in.of_layers("layer_types");
  read_window(in, types);
  read_mixers(in, types);
  read_global_layers(in);
  if (in.model.layer_embedding.dim == 0) in.model.layer_embedding = {};
  read_indexer(in);
}

void read_experts(ConfigReader& in) {
  const std::string width = in.family.rule("expert_width");
  if (width.empty()) {
    for (const auto* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
      if (in.config.count(key) > 1) throw InputError("{}: model_type {} has no experts", key, in.family.name);
    }
    return;
  }
  if (!has_experts(in)) return;
  in.require("num_experts", "experts.count");
  in.require("num_experts_per_tok", "experts.top_k");
  in.require(width, "experts.intermediate");
  in.copy("moe_latent_size", "experts.latent");
  if (in.config.count("n_group") > 1 && in.config.text("topk_method") != "greedy" &&
      in.copy("topk_group", "experts.top_groups"))
    in.copy("n_group", "experts.groups");
  if (const std::string shared = in.family.rule("shared_width"); !shared.empty()) {
    in.require(shared, "experts.shared_intermediate");
  } else if (in.config.count("n_shared_experts") != 0) {
    const Count all = in.positive("n_shared_experts", 0) * in.model.experts.intermediate;
    at_place("n_shared_experts", [&] { in.fields.set("experts.shared_intermediate", std::to_string(all)); });
  } else {
    in.copy("shared_expert_intermediate_size", "experts.shared_intermediate");
  }
  read_expert_layers(in);
}

}  // namespace tilesim
