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
  if (model.latent.kv_rank == 0) return;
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
  if (model.encoder || model.positions != Positions::rotary || model.qk_norm != QkNorm::none) {
    throw InputError("latent.kv_rank: latent attention needs a decoder with rotary positions and no qk_norm");
  }
}

void check_ffn(const Model& model) {
  const Experts& experts = model.experts;
  if (std::ranges::any_of(layer_groups(model), [](const LayerGroup& group) { return !group.kind.experts; })) {
    need("intermediate", model.intermediate);
  }
  if (experts.count == 0) return;
  need("experts.top_k", experts.top_k);
  need("experts.intermediate", experts.intermediate);
  if (experts.top_k > experts.count) {
    throw InputError("experts.top_k: a token cannot choose {} of {} experts", experts.top_k, experts.count);
  }
  if (experts.first_layer > model.layers) {
    throw InputError("experts.first_layer: {} dense layers are more than the model's {}", experts.first_layer,
                     model.layers);
  }
  if (!model.gated) throw InputError("gated: experts without a gate are not modelled");
}

}  // namespace

LayerKind layer_kind(const Model& model, Count index) {
  const Experts& experts = model.experts;
  const std::vector<std::string>& names = model.mixers;
  const Mixer* mixer =
      names.empty() ? mixers().front() : &mixer_named(names[static_cast<std::size_t>(index) % names.size()]);
  return {mixer, mixer->attends && holds(model.window_pattern, index) ? model.window : 0,
          experts.count > 0 && index >= experts.first_layer && holds(experts.pattern, index)};
}

std::vector<LayerGroup> layer_groups(const Model& model, LayerRange range) {
  const Count period = std::lcm(std::lcm(period_of(model.window_pattern), period_of(model.experts.pattern)),
                                std::max<Count>(1, std::ssize(model.mixers)));
  std::vector<LayerGroup> groups;
  // On either side of the first expert layer the kinds repeat, so one period of each stands for the rest.
  const auto count_between = [&](Count begin, Count end) {
    for (Count index = begin; index < std::min(end, begin + period); ++index) {
      const LayerKind kind = layer_kind(model, index);
      auto group = std::ranges::find(groups, kind, &LayerGroup::kind);
      if (group == groups.end()) group = groups.insert(group, {kind, 0});
      group->count += ceil_div(end - index, period);
    }
  };
  const Count dense = std::clamp(model.experts.first_layer, range.first, range.end);
  count_between(range.first, dense);
  count_between(dense, range.end);
  return groups;
}

void check_model(const Model& model) {
  need("layers", model.layers);
  need("hidden", model.hidden);
  need("vocab", model.vocab);
  if (model.positions == Positions::learned) need("trained_length", model.trained_length);
  check_attention(model);
  check_ffn(model);
  if (model.quantization.activations && !model.quantization.weights) {
    throw InputError("quantization.weights: is needed where quantization.activations is set");
  }
}

}  // namespace tilesim
