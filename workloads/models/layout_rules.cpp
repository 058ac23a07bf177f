#include "workloads/models/layout_rules.hpp"

#include <algorithm>
#include "support/limits.hpp"
#include "workloads/models/layers.hpp"

namespace tilesim {
namespace {

std::vector<Count> divisors_of(Count number) {
  std::vector<Count> found;
  for (Count divisor = 1; divisor <= std::min(number, limits::kDevices); ++divisor) {
    if (number % divisor == 0) found.push_back(divisor);
  }
  return found;
}

bool nested(Count a, Count b) { return a % b == 0 || b % a == 0; }

std::vector<Heads> heads_in(const Model& model) {
  std::vector<Heads> all;
  for (const auto& [kind, count] : layer_groups(model)) {
    if (kind.mixer->heads != nullptr)
      std::ranges::copy(kind.mixer->heads(model, kind), std::back_inserter(all));
  }
  if (all.empty()) all.push_back({model.heads, "heads"});
  return all;
}

// A head is never cut.
bool suits(const Heads& heads, Count tp) {
  return heads.copied ? nested(heads.count, tp) : heads.count % tp == 0;
}

bool suits_heads(const std::vector<Heads>& all, Count tp) {
  return std::ranges::all_of(all, [&](const Heads& heads) { return suits(heads, tp); });
}

// Later layers need more from earlier ones than the residual stream.
bool is_one_piece(const Model& model) {
  return model.shared_cache.layers > 0 || model.layer_embedding.dim > 0;
}

bool suits_experts(const Model& model, const Layout& layout, Count ep) {
  const Count most = model.experts.count > 0 ? model.experts.count + layout.spare_experts : 1;
  return ep <= most && layout.stage_devices() % ep == 0 && nested(ep, layout.tp);
}

template <class Test>
std::string choices(Count number, const Test& works) {
  std::vector<std::string> words;
  for (const Count divisor : divisors_of(number)) {
    if (works(divisor)) words.push_back(std::to_string(divisor));
  }
  return join(words, ", ");
}

void check_experts(const Layout& layout, const Model& model) {
  const Count experts = model.experts.count;
  if (layout.spare_experts > 0 && layout.ep == 1)
    throw InputError("spare_experts: needs experts that --ep spreads over devices");
  if (layout.spare_experts > experts * (layout.ep - 1) && experts > 0)
    throw InputError("spare_experts: {} already give each device every expert", experts * (layout.ep - 1));
  if (suits_experts(model, layout, layout.ep)) return;
  if (experts == 0) throw InputError("ep: {} has no experts, so only 1 would work", model.name);
  std::string reason = fmt::format("neither divides tp {} nor is a multiple of it", layout.tp);
  if (layout.stage_devices() % layout.ep != 0)
    reason = fmt::format("does not divide a stage's {} devices (tp x {}dp)", layout.stage_devices(),
                         layout.cp > 1 ? "cp x " : "");
  if (layout.ep > experts + layout.spare_experts)
    reason = fmt::format("is more than the {} experts of {}, and needs --spare-experts {}", experts,
                         model.name, layout.ep - experts);
  throw InputError(
      "ep: {} {}; with tp {} and dp {}, these would work: {}", layout.ep, reason, layout.tp, layout.dp,
      choices(layout.stage_devices(), [&](Count ep) { return suits_experts(model, layout, ep); }));
}

// Empty if it can be.
std::string why_context_is_whole(const Layout& layout, const Model& model) {
  if (layout.cp == 1) return "";
  const std::vector<LayerGroup> groups = layer_groups(model);
  for (const auto& [kind, count] : groups) {
    if (kind.mixer->add != nullptr && !kind.mixer->attends)
      return fmt::format("cp: the {} layers of {} walk a sequence in order, so only 1 would work",
                         kind.mixer->name, model.name);
  }
  if (model.indexer.top_k > 0 || model.window_chunks)
    return fmt::format("cp: is not modelled for the {} attention of {}",
                       model.window_chunks ? "chunked" : "sparse", model.name);
  for (const Heads& heads :
       layout.cp_method == ContextMethod::all_to_all ? heads_in(model) : std::vector<Heads>{}) {
    if (heads.count % (layout.tp * layout.cp) != 0)
      return fmt::format(
          "cp: all_to_all needs tp x cp, {}, to divide the {} {} of {}; --cp-method ring would work",
          layout.tp * layout.cp, heads.count, heads.name, model.name);
  }
  return "";
}

}  // namespace

void check_layout(const Layout& layout, const Model& model) {
  const std::vector<Heads> all = layout.tp > 1 ? heads_in(model) : std::vector<Heads>{};
  for (const Heads& heads : all) {
    if (suits(heads, layout.tp)) continue;
    throw InputError("tp: {} does not divide the {} {} of {}; these would work: {}", layout.tp, heads.count,
                     heads.name, model.name,
                     choices(all.front().count, [&](Count tp) { return suits_heads(all, tp); }));
  }
  if (layout.pp > 1 && is_one_piece(model))
    throw InputError("pp: the layers of {} share caches or embeddings, so only 1 would work", model.name);
  if (layout.pp > model.layers) {
    throw InputError("pp: {0} stages are more than the {1} layers of {2}; 1 to {1} would work", layout.pp,
                     model.layers, model.name);
  }
  if (layout.devices() > limits::kDevices)
    throw InputError("tp x pp x dp: {} devices are more than the limit, {}", layout.devices(),
                     limits::kDevices);
  check_experts(layout, model);
  if (const std::string reason = why_context_is_whole(layout, model); !reason.empty())
    throw InputError("{}", reason);
}

std::string cut_scale_blocks(const Layout& layout, const Model& model, const Precision& precision) {
  const Count block = precision.scale_block;
  if (block == 0) return "";
  const std::vector<LayerGroup> groups = layer_groups(model);
  const auto has = [&](bool experts) {
    return std::ranges::any_of(
        groups, [&](const LayerGroup& group) { return group.kind.ffn && group.kind.experts == experts; });
  };
  const Count attended = model.heads * (model.latent.kv_rank > 0 ? model.latent.v_dim : model.head_dim);
  const std::tuple<Module, Count, Count> cuts[] = {
      {Module::attention, attended, layout.tp},
      {Module::ffn, has(false) ? model.intermediate : 0, layout.tp},
      {Module::shared_experts, has(true) ? model.experts.shared_intermediate : 0, layout.tp},
      {Module::experts, has(true) ? model.experts.intermediate : 0, layout.expert_split()}};
  for (const auto& [module, width, parts] : cuts) {
    if (parts == 1 || !precision.converted[module] || width % (parts * block) == 0) continue;
    return fmt::format(
        "tp {}: {} shards of {} cut the blocks of {} that share a scale in {}, and engines refuse them{}",
        layout.tp, name_of(module), ceil_div(width, parts), block, name_of(precision.weight_dtype),
        module == Module::experts ? "; a larger ep keeps the experts whole" : "");
  }
  return "";
}

LayoutChoices layouts_of(const Model& model, Count devices, const Layout& held) {
  LayoutChoices found;
  if (devices % held.cp != 0) throw InputError("cp: {} does not divide {} devices", held.cp, devices);
  const Count shared = devices / held.cp;
  const std::vector<Heads> heads = heads_in(model);
  const Count most_stages = is_one_piece(model) ? 1 : model.layers;
  for (const Count tp : divisors_of(shared)) {
    for (const Count pp : divisors_of(shared / tp)) {
      Layout layout = held;
      std::tie(layout.tp, layout.pp, layout.dp) = std::tuple(tp, pp, shared / tp / pp);
      if (!suits_heads(heads, tp) || pp > most_stages) continue;
      for (const Count ep : divisors_of(devices / pp)) {
        layout.ep = ep;
        layout.spare_experts = ep > 1 ? held.spare_experts : 0;
        if (suits_experts(model, layout, ep)) found.layouts.push_back(layout);
      }
    }
  }
  const auto pass_over = [&](std::string_view key, const std::string& degrees, std::string_view reason) {
    if (!degrees.empty())
      found.passed_over.push_back(fmt::format("{} {} could not be tried: {}", key, degrees, reason));
  };
  pass_over("tp", choices(shared, [&](Count tp) { return !suits_heads(heads, tp); }), "a head is never cut");
  pass_over("pp", choices(shared, [&](Count pp) { return pp > most_stages; }),
            is_one_piece(model) ? "its layers share caches or embeddings" : "a stage needs a layer");
  if (model.experts.count > 0)
    pass_over("ep", choices(devices, [&](Count ep) { return ep > model.experts.count + held.spare_experts; }),
              "a device needs an expert");
  return found;
}

// A prompt of two tokens or more stays one, so that it is not taken for a decode.
std::vector<Sequences> context_share(std::vector<Sequences> batch, Count parts) {
  for (Sequences& equal : batch) {
    const Count cached = ceil_div(equal.kv_len - equal.q_len, parts);
    if (equal.q_len > 1) equal.q_len = std::max<Count>(2, ceil_div(equal.q_len, parts));
    equal.kv_len = cached + equal.q_len;
  }
  return batch;
}

std::vector<LayerRange> stages_of(const Model& model, Count pp) {
  const Count spare = model.layers % pp;
  std::vector<LayerRange> stages;
  for (Count stage = 0, first = 0; stage < pp; ++stage) {
    const bool longer = stage < pp - 1 && stage >= pp - 1 - spare;
    stages.push_back({first, first + model.layers / pp + (longer ? 1 : 0)});
    first = stages.back().end;
  }
  return stages;
}

std::vector<LayerRange> stages_by_work(const Model& model, Count pp) {
  const double layer = product(model.hidden, 4 * model.heads * model.head_dim + 3 * model.intermediate);
  const double all = layer * as_double(model.layers) + product(model.vocab, model.hidden);
  std::vector<LayerRange> stages;
  for (Count stage = 1, first = 0; stage <= pp; ++stage) {
    const auto reached = static_cast<Count>(std::ceil(all * as_double(stage) / as_double(pp) / layer));
    stages.push_back({first, std::clamp(reached, first + 1, model.layers - (pp - stage))});
    first = stages.back().end;
  }
  return stages;
}

std::vector<Sequences> share_of(std::vector<Sequences> batch, Count parts, Count part) {
  if (parts == 1) return batch;
  std::ranges::stable_sort(batch, std::greater{},
                           [](const Sequences& equal) { return std::pair(equal.q_len, equal.kv_len); });
  Count dispatched = 0;
  for (Sequences& equal : batch) {
    const Count had = ceil_div(dispatched - part, parts);
    dispatched += equal.count;
    equal.count = ceil_div(dispatched - part, parts) - had;
  }
  std::erase_if(batch, [](const Sequences& equal) { return equal.count == 0; });
  return batch;
}

}  // namespace tilesim
