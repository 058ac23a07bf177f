#include "workloads/models/transformer.hpp"

#include <algorithm>

#include "workloads/models/builder.hpp"
#include "workloads/models/layers.hpp"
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
  if (step.phase != Phase::prefill) {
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

// The residual stream is one tensor, updated in place. It and the FFN's output, whose add may be put off to
// the next norm, are all that passes from one segment to the next.
class Transformer {
 public:
  explicit Transformer(Builder& builder)
      : builder_(builder),
        model_(builder.model),
        residual_(builder.activations("residual", model_.hidden)),
        ffn_out_(builder.activations("ffn_out", model_.hidden)) {}

  void add_embedding() {
    builder_.begin_segment(1);
    builder_.component = Component::embedding;
    const LinearFormat& plain = builder_.precision.plain;
    Uses reads;
    const auto look_up = [&](std::string_view name, Dim rows, Count width, Count distinct) {
      const Use table = builder_.weights(name, {rows, width}, plain);
      reads.push_back(
          part_of(table, {}, plain.weight_size * product(std::min(rows.count(), distinct), width)));
      return table;
    };
    table_ = look_up("embed", vocab(), embedding_width(), builder_.tokens);
    if (model_.positions == Positions::learned) {
      look_up("positions", model_.trained_length + model_.extra_position_rows, model_.hidden,
              std::ranges::max(builder_.sequences, {}, &Sequences::q_len).q_len);
    }
    if (model_.token_types > 0) look_up("token_types", model_.token_types, model_.hidden, builder_.tokens);

    const bool projected = model_.embedding_dim > 0;
    const Use embedded = projected ? builder_.activations("embed.out", embedding_width()) : residual_;
    const std::vector<RowKind> sums(reads.size() - 1, RowKind::add);
    builder_.add("embed", RowOp{RowKind::copy, builder_.tokens, embedding_width(), plain.dtype, sums},
                 std::move(reads), {embedded});
    builder_.last().output = Output::partial_sum;  // each device has the rows of some of the tokens
    if (projected)
      builder_.linear("embed_proj", {embedding_width(), model_.hidden, plain}, embedded, residual_);
    if (model_.embedding_norm) builder_.norm("embed_norm", residual_, residual_, model_.hidden);
  }

  void add_layers(const LayerGroup& group) {
    builder_.begin_segment(group.count);
    const Block block = model_.block;
    const bool norm_first = block != Block::post_norm && block != Block::output_norm;
    const Use attention_in = norm_first ? normed("attn_norm") : residual_;
    Use ffn_in = block == Block::parallel_two_norms ? normed("ffn_norm") : attention_in;

    const Use attention_out = builder_.activations("attn_out", model_.hidden);
    builder_.component = Component::attention;
    group.kind.mixer->add(builder_, group.kind, attention_in, attention_out);
    // Branches that run side by side are summed over the devices together.
    if (block != Block::parallel && block != Block::parallel_two_norms)
      builder_.last().output = Output::partial_sum;
    join_stream("attn", attention_out);

    if (block == Block::pre_norm || block == Block::sandwich) ffn_in = normed("ffn_norm");
    builder_.component = Component::ffn;
    (group.kind.experts ? add_experts : add_dense_ffn)(builder_, ffn_in, ffn_out_);
    builder_.last().output = Output::partial_sum;
    join_stream("ffn", ffn_out_);
  }

  void add_head() {
    builder_.begin_segment(1);
    builder_.component = Component::head;
    const LinearFormat& plain = builder_.precision.plain;
    Use states = model_.final_norm ? normed("final_norm") : residual_;
    if (model_.embedding_dim > 0) {
      states = builder_.linear("head_proj", {model_.hidden, embedding_width(), plain}, states);
    }
    if (model_.encoder || builder_.step.logits == Logits::none) return;

    builder_.graph.sampled = count_of(builder_.sequences);
    const Count rows = builder_.step.logits == Logits::all ? builder_.tokens : builder_.graph.sampled;
    Uses reads{part_of(states, {}, element_size(plain.dtype) * product(rows, embedding_width())),
               model_.tied_head && table_.bytes
                   ? table_
                   : builder_.weights("head", {vocab(), embedding_width()}, plain)};
    if (model_.bias.head) reads.push_back(builder_.plain_weights("head", "bias", {vocab()}));
    builder_
        .add("head", Gemm{1, rows, model_.vocab, embedding_width(), plain.dtype, plain.weight_dtype},
             std::move(reads), {builder_.activations("logits", rows, vocab())})
        .output = Output::columns;
  }

 private:
  Dim vocab() const { return {model_.vocab, 1, Split::tensor}; }
  Count embedding_width() const { return model_.embedding_dim > 0 ? model_.embedding_dim : model_.hidden; }

  Use normed(const std::string& name) {
    const Use output = builder_.activations(name + ".out", model_.hidden);
    builder_.norm(name, residual_, output, model_.hidden);
    return output;
  }

  // Residual adds count with the norms, so that fusing the two moves no time between components.
  void join_stream(const std::string& branch, const Use& output) {
    if (model_.block == Block::output_norm || model_.block == Block::sandwich) {
      builder_.norm(branch + "_post_norm", output, output, model_.hidden);
    }
    builder_.component = Component::norm;
    builder_.row_op(branch + "_residual", RowKind::add, model_.hidden, {residual_, output}, {residual_});
    if (model_.block == Block::post_norm)
      builder_.norm(branch + "_norm", residual_, residual_, model_.hidden);
  }

  Builder& builder_;
  const Model& model_;
  Use residual_;
  Use ffn_out_;
  Use table_;
};

}  // namespace

std::vector<Sequences> sequences_of(const Step& step) {
  std::vector<Sequences> sequences = step.requests;
  if (sequences.empty()) {
    check_range("seq", step.seq, 1, kMaxLength);
    check_range("context", step.context, 0, kMaxLength - step.seq);
    if (step.phase == Phase::decode && step.context > 0) {
      throw InputError("context: applies to a prefill; a decode step's context is its seq");
    }
    sequences.push_back({step.batch, step.phase == Phase::decode ? 1 : step.seq, step.context + step.seq});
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
  const bool whole = !step.layer && step.layer_index < 0;
  Transformer transformer(builder);
  if (whole && layers.first == 0) transformer.add_embedding();
  for (const LayerGroup& group : groups_of(model, step, layers)) transformer.add_layers(group);
  if (whole && layers.end == model.layers) transformer.add_head();

  OpGraph graph = std::move(builder.graph);
  std::erase_if(graph.segments, [](const Segment& segment) { return segment.ops.empty(); });
  return graph;
}

std::vector<std::string> step_warnings(const Model& model, const Step& step) {
  check_step_pattern(model, step);
  const Count generated = step.phase == Phase::generate ? step.out_len - 1 : 0;
  const Count longest = std::ranges::max(sequences_of(step), {}, &Sequences::kv_len).kv_len + generated;
  if (model.trained_length == 0 || longest <= model.trained_length) return {};
  return {fmt::format("a sequence of {} tokens is past the trained length of {}, {}", longest, model.name,
                      model.trained_length)};
}

}  // namespace tilesim
