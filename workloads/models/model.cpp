#include "workloads/models/model.hpp"
#include "workloads/models/layers.hpp"

#include <algorithm>
#include <numeric>

namespace tilesim {
namespace {

Count period_of(const LayerPattern& pattern) { return std::max<Count>(1, std::ssize(pattern)); }

bool holds(const LayerPattern& pattern, Count index) {
  return pattern.empty() || pattern[static_cast<std::size_t>(index % period_of(pattern))] != 0;
}

void need(std::string_view key, Count size) {
  if (size <= 0) throw InputError("{}: is needed, and must be at least 1", key);
}

void check_attention(const Model& model) {
  need("heads", model.heads);
  need("kv_heads", model.kv_heads);
  if (model.head_dim == 0 && model.hidden % model.heads != 0) {
    throw InputError("heads: {} heads do not divide the hidden size {}, and no head_dim is given",
                     model.heads, model.hidden);
  }
  need("head_dim", model.head_dim);
  if (model.heads % model.kv_heads != 0) {
    throw InputError("kv_heads: {} KV heads do not divide {} heads", model.kv_heads, model.heads);
  }
  if (model.global.kv_heads > 0 && model.heads % model.global.kv_heads != 0)
    throw InputError("global.kv_heads: {} KV heads do not divide {} heads", model.global.kv_heads,
                     model.heads);
  if (model.latent.kv_rank == 0) return;
  for (const auto& [key, set] : {std::pair("attention_gate", model.attention_gate),
                                 {"shared_cache.layers", model.shared_cache.layers > 0},
                                 {"window_chunks", model.window_chunks},
                                 {"global.head_dim", model.global.head_dim > 0},
                                 {"global.kv_heads", model.global.kv_heads > 0},
                                 {"global.keys_as_values", model.global.keys_as_values},
                                 {"draft", model.draft == Draft::eagle3}}) {
    if (set) throw InputError("{}: cannot go with latent attention", key);
  }
  need("latent.rope_dim", model.latent.rope_dim);
  need("latent.v_dim", model.latent.v_dim);
  if (model.latent.rope_dim >= model.head_dim) {
    throw InputError("latent.rope_dim: {} must be less than head_dim, {}, which includes it",
                     model.latent.rope_dim, model.head_dim);
  }
  if (model.kv_heads != model.heads) {
    throw InputError("kv_heads: latent attention expands its cache to all {} heads, not {}", model.heads,
                     model.kv_heads);
  }
  if (model.encoder || (model.positions != Positions::rotary && model.positions != Positions::none) ||
      model.qk_norm != QkNorm::none) {
    throw InputError(
        "latent.kv_rank: latent attention needs a decoder with rotary positions or none, and no qk_norm");
  }
}

void check_ffn(const Model& model) {
  const Experts& experts = model.experts;
  if (std::ranges::any_of(layer_groups(model),
                          [](const LayerGroup& group) { return group.kind.ffn && !group.kind.experts; })) {
    need("intermediate", model.intermediate);
  }
  if (experts.count == 0) return;
  need("experts.top_k", experts.top_k);
  need("experts.intermediate", experts.intermediate);
  if (experts.top_k > experts.count) {
    throw InputError("experts.top_k: a token cannot choose {} of {} experts", experts.top_k, experts.count);
  }
  if (experts.top_groups > experts.groups)
    throw InputError("experts.top_groups: a token cannot choose {} of {} groups", experts.top_groups,
                     experts.groups);
  if (experts.first_layer > model.layers) {
    throw InputError("experts.first_layer: {} dense layers are more than the model's {}", experts.first_layer,
                     model.layers);
  }
}

void check_layers(const Model& model) {
  if (model.shared_cache.layers >= model.layers)
    throw InputError("shared_cache.layers: {} leave none of the {} layers with a cache",
                     model.shared_cache.layers, model.layers);
  const std::vector<LayerGroup> groups = layer_groups(model);
  for (const auto& [kind, count] : groups) {
    if (kind.mixer->add == nullptr && !kind.ffn)
      throw InputError("ffn_pattern: a layer has neither a mixer nor an FFN");
    if (kind.mixer->check != nullptr) kind.mixer->check(model);
    if (model.encoder && kind.mixer->check != nullptr)
      throw InputError("mixers: an encoder has no {} layers", kind.mixer->name);
    const auto lends = [&, window = kind.window](const LayerGroup& other) {
      return other.kind.mixer->attends && !other.kind.shares_cache && other.kind.window == window;
    };
    if (kind.shares_cache && (model.encoder || std::ranges::none_of(groups, lends)))
      throw InputError("shared_cache.layers: no earlier layer of the same kind has a cache to share");
  }
  if (model.indexer.top_k > 0 && !holds(model.indexer.pattern, 0))
    throw InputError("indexer.pattern: the first layer has no earlier choice to take");
  if (model.layer_embedding.dim > 0) need("layer_embedding.vocab", model.layer_embedding.vocab);
  if (model.head_outputs > 0 && model.tied_head)
    throw InputError("head_outputs: a tied head has the whole vocabulary");
  if (bits_of(model.state_dtype) < 16 || model.state_dtype == DType::tf32 || model.state_dtype == DType::fp64)
    throw InputError("state_dtype: a state is kept in fp32, bf16 or fp16, not {}",
                     name_of(model.state_dtype));
}

void check_vision(const Vision& vision) {
  if (vision.layers == 0) return;
  need("vision.hidden", vision.hidden);
  need("vision.heads", vision.heads);
  need("vision.intermediate", vision.intermediate);
  if (vision.hidden % vision.heads != 0)
    throw InputError("vision.heads: {} heads do not divide the hidden size {}", vision.heads, vision.hidden);
  if (vision.global_layers > vision.layers)
    throw InputError("vision.global_layers: {} are more than its {} layers", vision.global_layers,
                     vision.layers);
  if (vision.image_size > 0 && vision.image_size < vision.patch * vision.merge)
    throw InputError("vision.image_size: {} pixels are too few for one token", vision.image_size);
}

auto rules_at(const Quantization& quantization, Count layer) {
  const std::vector<MatrixRule>& all = quantization.matrices;
  EnumArray<Matrix, std::uint16_t> rules{};
  for (const MatrixRule& rule : all) {
    if (layer >= rule.first && layer < rule.end)
      rules[rule.matrix] = static_cast<std::uint16_t>(
          1 + std::ranges::find(all, rule.scheme, &MatrixRule::scheme) - all.begin());
  }
  return rules;
}

}  // namespace

LayerKind layer_kind(const Model& model, Count index) {
  const Experts& experts = model.experts;
  const std::vector<std::string>& names = model.mixers;
  const Mixer* mixer =
      names.empty() ? mixers().front() : &mixer_named(names[static_cast<std::size_t>(index) % names.size()]);
  const bool attends = mixer->attends;
  const bool ffn = holds(model.ffn_pattern, index);
  const Count window = attends && holds(model.window_pattern, index) ? model.window : 0;
  const GlobalLayers& global = model.global;
  return {
      .mixer = mixer,
      .window = window,
      .experts = ffn && experts.count > 0 && index >= experts.first_layer && holds(experts.pattern, index),
      .ffn = ffn,
      .global = attends && window == 0 &&
                (global.head_dim + global.kv_heads > 0 || global.keys_as_values || !global.rotary),
      .shares_cache = attends && index >= model.layers - model.shared_cache.layers,
      .indexes = attends && model.indexer.top_k > 0 && holds(model.indexer.pattern, index),
      .rules = rules_at(model.quantization, index)};
}

std::vector<LayerGroup> layer_groups(const Model& model, LayerRange range) {
  Count period = std::max<Count>(1, std::ssize(model.mixers));
  for (const auto* pattern :
       {&model.window_pattern, &model.experts.pattern, &model.ffn_pattern, &model.indexer.pattern})
    period = std::min(model.layers, std::lcm(period, period_of(*pattern)));
  std::vector<Count> changes{model.experts.first_layer, model.layers - model.shared_cache.layers, range.end};
  for (const MatrixRule& rule : model.quantization.matrices)
    changes.insert(changes.end(), {rule.first, rule.end});
  std::ranges::sort(changes);

  // Between two changes the kinds repeat, so one period stands for the rest.
  std::vector<LayerGroup> groups;
  Count begin = range.first;
  for (const Count change : changes) {
    const Count end = std::clamp(change, begin, range.end);
    for (Count index = begin; index < std::min(end, begin + period); ++index) {
      const LayerKind kind = layer_kind(model, index);
      auto group = std::ranges::find(groups, kind, &LayerGroup::kind);
      if (group == groups.end()) group = groups.insert(group, {kind, 0});
      group->count += ceil_div(end - index, period);
    }
    begin = end;
  }
  return groups;
}

// It is one layer of full attention, and a checkpoint numbers it after the last.
Model mtp_of(Model model) {
  if (!model.mtp) throw InputError("{} has no multi-token-prediction layer", model.name);
  std::erase_if(model.quantization.matrices, [&](const MatrixRule& rule) {
    return model.layers < rule.first || model.layers >= rule.end;
  });
  for (MatrixRule& rule : model.quantization.matrices) rule = {.matrix = rule.matrix, .scheme = rule.scheme};
  model.name += ":mtp";
  model.notes = {"the embedding and the head are counted, though a server shares them with the target model"};
  model.layers = 1;
  model.draft = Draft::mtp;
  model.mtp = false;
  model.window = model.experts.first_layer = 0;
  model.mixers.clear();
  model.window_pattern = model.ffn_pattern = model.experts.pattern = model.indexer.pattern = {};
  model.shared_cache = {};
  model.vision = {};
  return model;
}

void check_model(const Model& model) {
  need("layers", model.layers);
  need("hidden", model.hidden);
  need("vocab", model.vocab);
  if (model.positions == Positions::learned) need("trained_length", model.trained_length);
  check_attention(model);
  check_ffn(model);
  check_layers(model);
  check_vision(model.vision);
  if (model.quantization.activations && !model.quantization.weights) {
    throw InputError("quantization.weights: is needed where quantization.activations is set");
  }
}

}  // namespace tilesim
