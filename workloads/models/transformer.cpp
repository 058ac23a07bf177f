#include "workloads/models/transformer.hpp"

#include <algorithm>

#include "workloads/models/residual_stream.hpp"
#include "workloads/models/vision.hpp"
#include "workloads/ops/attention/pattern.hpp"

namespace tilesim {
namespace {

[[noreturn]] void refuse_range(std::string_view key, Count value, Count low, Count high) {
  throw InputError("{}: must be at {} {}, not {}", key, value < low ? "least" : "most",
                   value < low ? low : high, value);
}

void check_range(std::string_view key, Count value, Count low, Count high) {
  if (value < low || value > high) refuse_range(key, value, low, high);
}

void check_encoder(const Model& model, const Step& step, const std::vector<Sequences>& sequences) {
  if (step.phase != Phase::prefill && step.phase != Phase::train) {
    throw InputError("phase: {} is an encoder, so it cannot {}; use prefill", model.name,
                     name_of(step.phase));
  }
  if (std::ranges::any_of(sequences, [](const Sequences& equal) { return equal.kv_len > equal.q_len; })) {
    throw InputError("context: {} is an encoder, so it has no KV cache", model.name);
  }
}

// The layers to build: all of them by kind, or the one that was asked for.
std::vector<LayerGroup> groups_of(const Model& model, const Step& step, LayerRange layers) {
  check_range("window", step.window, -1, kMaxLength);
  check_range("layer_index", step.layer_index, -1, model.layers - 1);
  std::vector<LayerGroup> groups;
  for (LayerGroup group : step.layer_index >= 0
                              ? std::vector{LayerGroup{layer_kind(model, step.layer_index), 1}}
                              : layer_groups(model, layers)) {
    if (step.window >= 0 && group.kind.mixer->attends) group.kind.window = step.window;
    const auto same = std::ranges::find(groups, group.kind, &LayerGroup::kind);
    if (same == groups.end()) {
      groups.push_back(group);
    } else {
      same->count += group.count;
    }
  }
  if (!step.layer) return groups;
  return {{std::ranges::max(groups, {}, &LayerGroup::count).kind, 1}};
}

// Here rather than with each graph, since the search for the longest context builds graphs past a list's end.
void check_step_pattern(const Model& model, const Step& step) {
  if (!step.pattern) return;
  const auto windowed = [](const LayerGroup& group) {
    return group.kind.window > 0 || !group.kind.mixer->attends;
  };
  if (std::ranges::all_of(groups_of(model, step, {0, model.layers}), windowed))
    throw InputError("pattern: every layer here has a window, so none would take it; add --window 0");
  Attention shape{.sequences = sequences_of(step), .causal = !model.encoder, .pattern = step.pattern};
  if (step.phase == Phase::generate && step.out_len > 1)
    shape.sequences.push_back({1, step.out_len - 1, step.context + step.seq + step.out_len - 1});
  check_pattern(simplified(std::move(shape)));
}

}  // namespace

std::vector<Sequences> sequences_of(const Step& step) {
  std::vector<Sequences> sequences = step.requests;
  if (sequences.empty()) {
    check_range("seq", step.seq, 1, kMaxLength);
    check_range("context", step.context, 0, kMaxLength - step.seq);
    if (step.phase == Phase::decode && step.context > 0) {
      throw InputError("context: applies to a prefill; a decode step's context is its seq");
    }
    const Count seq = step.seq + step.image_tokens;
    sequences.push_back({step.batch, step.phase == Phase::decode ? 1 : seq, step.context + seq});
  }
  if (step.phase == Phase::generate) check_range("out_len", step.out_len, 1, kMaxLength);
  double tokens = 0;
  for (const Sequences& equal : sequences) {
    check_range("batch", equal.count, 1, kMaxTokens);
    check_range("seq", equal.q_len, 1, kMaxLength);
    check_range("context", equal.kv_len - equal.q_len, 0, kMaxLength - equal.q_len);
    tokens += product(equal.count, equal.kv_len);
  }
  if (tokens > as_double(kMaxTokens)) {
    throw InputError("batch: {:.3g} tokens in all are more than the {:.3g} that a step may hold", tokens,
                     as_double(kMaxTokens));
  }
  return sequences;
}

Count count_of(const std::vector<Sequences>& sequences) {
  Count count = 0;
  for (const Sequences& equal : sequences) count += equal.count;
  return count;
}

Count tokens_in(const std::vector<Sequences>& sequences) {
  Count tokens = 0;
  for (const Sequences& equal : sequences) tokens += equal.count * equal.q_len;
  return tokens;
}

OpGraph build_graph(const Model& model, const Step& step, const Precision& precision, const Fusion& fusion,
                    std::optional<LayerRange> range) {
  const LayerRange layers = range.value_or(LayerRange{0, model.layers});
  Builder builder(model, step, precision, fusion, sequences_of(step));
  if (model.encoder) check_encoder(model, step, builder.sequences);
  if (!model.head && step.phase != Phase::prefill && step.phase != Phase::train)
    throw InputError("phase: {} has no head, so it cannot {}; use prefill", model.name, name_of(step.phase));
  const bool whole = !step.layer && step.layer_index < 0;
  Count prompts = 0;
  for (const Sequences& equal : builder.sequences) prompts += equal.q_len > 1 ? equal.count : 0;
  if (whole && layers.first == 0 && step.images > 0 && prompts > 0)
    add_vision_tower(builder.graph, model, step, precision, fusion, prompts);
  ResidualStream stream(builder);
  if (whole && layers.first == 0) stream.add_embedding();
  for (const LayerGroup& group : groups_of(model, step, layers)) stream.add_layers(group);
  if (whole && layers.end == model.layers) stream.add_head();

  OpGraph graph = std::move(builder.graph);
  std::erase_if(graph.segments, [](const Segment& segment) { return segment.ops.empty(); });
  return graph;
}

std::vector<std::string> step_warnings(const Model& model, const Step& step) {
  check_step_pattern(model, step);
  const Count generated = step.phase == Phase::generate ? step.out_len - 1 : 0;
  const Count longest = std::ranges::max(sequences_of(step), {}, &Sequences::kv_len).kv_len + generated;
  std::vector<std::string> warnings;
  if (model.trained_length > 0 && longest > model.trained_length) {
    warnings.push_back(fmt::format("a sequence of {} tokens is past the trained length of {}, {}", longest,
                                   model.name, model.trained_length));
  }
  if (model.vision.layers > 0 && step.images == 0 && !step.layer)
    warnings.emplace_back("the vision tower is left out of time and memory; --images runs it");
  return warnings;
}

}  // namespace tilesim
