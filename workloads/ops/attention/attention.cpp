#include "workloads/ops/attention/attention.hpp"

#include "hw_models/devices/hardware_file.hpp"
#include "workloads/ops/attention/attention_entry.hpp"
#include "workloads/ops/attention/attention_stages.hpp"
#include "workloads/ops/attention/backward.hpp"
#include "workloads/ops/attention/context_parallel.hpp"
#include "workloads/ops/attention/flash.hpp"
#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/attention/pattern_text.hpp"
#include "workloads/ops/interface/file_limits.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"

namespace tilesim {
namespace {

using files::kExtent;
using files::kWidth;

struct AttentionKeys {
  Count batch = 1, q_len = 0, kv_len = 0, heads = 0, kv_heads = 0, head_dim = 0, window = 0;
  Count kv_lora_rank = 0, qk_nope_dim = 0, qk_rope_dim = 0, v_dim = 0;
  bool causal = true;
  bool absorbed = false;
  AttentionAlgorithm algorithm = AttentionAlgorithm::flash;
  std::shared_ptr<const AttentionPattern> pattern;
};

Attention asked_shape(SingleOperator& alone, bool latent) {
  auto& keys = alone.keys.as<AttentionKeys>();
  alone.require({{"q_len", keys.q_len}, {"kv_len", keys.kv_len}, {"heads", keys.heads}});
  Attention shape{.sequences = {{keys.batch, keys.q_len, keys.kv_len}}, .heads = keys.heads};
  if (latent) {
    alone.require({{"kv_lora_rank", keys.kv_lora_rank},
                   {"qk_nope_dim", keys.qk_nope_dim},
                   {"qk_rope_dim", keys.qk_rope_dim},
                   {"v_dim", keys.v_dim}});
    shape.latent = true;
    shape.absorbed = keys.absorbed;
    shape.kv_heads = keys.absorbed ? 1 : keys.heads;
    shape.head_dim = (keys.absorbed ? keys.kv_lora_rank : keys.qk_nope_dim) + keys.qk_rope_dim;
    shape.v_dim = keys.absorbed ? keys.kv_lora_rank : keys.v_dim;
  } else {
    alone.require({{"head_dim", keys.head_dim}});
    if (keys.kv_heads == 0) keys.kv_heads = keys.heads;
    shape.kv_heads = keys.kv_heads;
    shape.head_dim = shape.v_dim = keys.head_dim;
    shape.causal = keys.causal;
    shape.window = keys.window;
    shape.algorithm = keys.algorithm;
  }
  shape.pattern = keys.pattern;
  alone.has_pattern = keys.pattern != nullptr;
  shape = simplified(std::move(shape));
  check_shape(shape);
  check_pattern(shape);
  shape.dtype = alone.keys.dtype.value_or(alone.hardware.default_dtype());
  require_arithmetic(alone.hardware, shape.dtype);
  check_dtype(shape.dtype);
  alone.keys.dtype = shape.dtype;
  alone.keys.kv_dtype = shape.kv_dtype = resolve_precision({}, alone.keys, alone.hardware).kv_dtype;
  return shape;
}

// What an engine's attention call does first: it casts its inputs and appends them to the cache.
void add_preparation(SingleOperator& alone, const Attention& shape, Count tokens, const Use& queries,
                     const Use& cache) {
  const auto& keys = alone.keys.as<AttentionKeys>();
  const DType between = activation_type(shape.dtype);
  const Count kv_cols = shape.kv_heads * kv_width(shape);
  const auto cast = [&](Count cols, const Use& to) {
    alone.add(RowOp{RowKind::copy, tokens, cols, between},
              {alone.activations("wide", {tokens, cols}, between)}, {to}, "cast");
  };
  const bool casts = alone.stack.flash[flash_kind(shape)].timed_casts;
  const Use fresh = alone.activations("keys_values", {tokens, kv_cols}, shape.kv_dtype);
  const Use appended{cache.tensor, fresh.bytes};
  if (shape.latent) {
    // Only the positional part of each query and key is rotated, and only the latent is cached.
    const Count cols = keys.kv_lora_rank + keys.qk_rope_dim * (1 + shape.heads);
    const Use rotated = alone.activations("rotated", {tokens, cols}, between);
    const Use cached{cache.tensor, element_size(between) * product(tokens, shape.kv_heads, keys.qk_rope_dim)};
    alone.add(RowOp{RowKind::rope, tokens, cols, between}, {rotated}, {rotated, cached}, "rope");
    if (casts && bits_of(shape.dtype) < 16) {
      cast(shape.heads * shape.head_dim, queries);
      cast(kv_cols, appended);
    }
    return;
  }
  if (casts && bits_of(shape.dtype) < 16) cast(shape.heads * shape.head_dim, queries);
  if (casts && bits_of(shape.kv_dtype) < 16) {
    for (int half = 0; half < 2; ++half) cast(kv_cols / 2, {fresh.tensor, fresh.bytes / 2});
  }
  alone.add(RowOp{RowKind::kv_write, tokens, kv_cols, between}, {fresh}, {appended}, "kv_write");
}

class AttentionType : public OpType {
 public:
  explicit AttentionType(bool latent, bool backward = false)
      : OpType(backward ? "attention_backward"
               : latent ? "mla"
                        : "attention",
               Component::attention),
        latent_(latent),
        backward_(backward) {
    ragged = true;
    takes_pins = !backward;
    weight_keys = {"heads", "kv_heads", "head_dim"};
    reads_stored = true;
  }

  Flops useful_flops(const Operator& op) const override {
    const auto& shape = op.attributes.as<Attention>();
    Flops total;
    for (const Sequences& sequences : shape.sequences) {
      total.value += product(2, sequences.count, shape.heads, shape.head_dim + shape.v_dim) *
                     visible_pairs(shape, sequences);
      if (!has_form(shape, AttentionPattern::Form::top_k)) continue;
      const Selector& selector = shape.pattern->selector;
      const Sequences scored = scored_by(shape, sequences);
      total.value += product(2, scored.count, scored.q_len, scored.kv_len, selector.heads, selector.width);
    }
    // The scores that a backward pass computes again are not useful.
    return backward_ ? 2 * total : total;
  }

  void differentiate(const Operator& op, Gradient& gradient) const override {
    if (backward_) OpType::differentiate(op, gradient);
    differentiate_attention(op, gradient);
  }

  bool gathers(const Operator& op, const Use& read, const Tensor& /*tensor*/) const override {
    return has_form(op.attributes.as<Attention>(), AttentionPattern::Form::top_k) &&
           read.tensor == op.reads[1].tensor;
  }

  Attributes shard(const Operator& whole, const Operator& part) const override {
    Attention shape = whole.attributes.as<Attention>();
    shape.heads = shrunk(shape.heads, whole.reads[0], part.reads[0]);
    shape.kv_heads = shrunk(shape.kv_heads, whole.reads[1], part.reads[1]);
    return shape;
  }

  std::size_t share_context(OpGraph& graph, Segment& segment, std::size_t position,
                            const Layout& layout) const override {
    return attend_across(graph, segment, position, layout);
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller caller) const override {
    return backward_ ? expand_backward(op, stack) : expand_attention(op, stack, caller);
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    return backward_ ? Kernels{declare_backward(op, target)} : choose_flash(op, target);
  }

  void add_keys(Fields& fields, OpKeys& all) const override {
    auto& keys = all.as<AttentionKeys>();
    fields.add("batch", keys.batch, kExtent, "number of sequences");
    fields.add("q_len", keys.q_len, kExtent, "new tokens of each sequence");
    fields.add("kv_len", keys.kv_len, kExtent, "context of each sequence, with the new tokens");
    fields.add("heads", keys.heads, kWidth, "query heads");
    fields.add("kv_dtype", all.kv_dtype, "format of the KV cache");
    add_fields(fields, keys.pattern);
    if (latent_) {
      fields.add("absorbed", keys.absorbed,
                 "MLA's absorbed form, in which all heads attend to the cached latent");
      fields.add("kv_lora_rank", keys.kv_lora_rank, kWidth, "width of MLA's cached latent");
      fields.add("qk_nope_dim", keys.qk_nope_dim, kWidth, "width of the part of a key that is not rotated");
      fields.add("qk_rope_dim", keys.qk_rope_dim, kWidth, "width of the rotated part of a key");
      fields.add("v_dim", keys.v_dim, kWidth, "width of a head's value");
    } else {
      fields.add("kv_heads", keys.kv_heads, kWidth, "key and value heads");
      fields.add("head_dim", keys.head_dim, kWidth, "width of a head");
      fields.add("causal", keys.causal, "applies a causal mask");
      fields.add("window", keys.window, {0, kExtent.high}, "keys in the sliding window, or 0 for none");
      fields.add("attention", keys.algorithm, "flash (FlashAttention), or standard, which stores the scores");
    }
    all.add_pins(fields);
  }

  void build(SingleOperator& alone) const override {
    const Attention shape = asked_shape(alone, latent_);
    if (backward_) return build_backward(alone, shape);
    const auto& keys = alone.keys.as<AttentionKeys>();
    const Count tokens = to_count(product(keys.batch, keys.q_len));
    const Count kv_cols = shape.kv_heads * kv_width(shape);
    const Use queries = alone.activations("queries", {tokens, shape.heads, shape.head_dim}, shape.dtype);
    const Count visible = visible_keys(shape, shape.sequences[0]);
    const Count kept = shape.pattern && kept_keys(*shape.pattern) == 0 ? keys.kv_len : visible;
    Use cache =
        alone.graph.add_tensor("kv_cache", Role::kv_cache, {keys.batch, kept, kv_cols}, shape.kv_dtype);
    cache.bytes = element_size(shape.kv_dtype) * product(keys.batch, visible, kv_cols);
    Uses reads{queries, cache};
    if (has_form(shape, AttentionPattern::Form::top_k) && shape.pattern->selector.heads > 0) {
      const Selector& selector = shape.pattern->selector;
      const Count summaries = ceil_div(keys.kv_len, shape.pattern->block);
      reads.push_back(alone.activations("index_queries", {tokens, selector.heads, selector.width},
                                        selector.dtype.value_or(shape.dtype)));
      reads.push_back(alone.graph.add_tensor("index_cache", Role::kv_cache,
                                             {keys.batch, summaries, selector.width},
                                             selector.dtype.value_or(shape.kv_dtype)));
    }
    if (alone.stack.benchmark.kv_write) add_preparation(alone, shape, tokens, queries, cache);
    alone.add(
        shape, std::move(reads),
        {alone.activations("output", {tokens, shape.heads, shape.v_dim}, activation_type(shape.dtype))});
  }

  std::vector<Settings> keys_of(const Operator& op) const override {
    const auto& shape = op.attributes.as<Attention>();
    // A latent's own widths are not among its attributes.
    if (latent_ || backward_) return {};
    std::vector<Settings> rows;
    for (const Sequences& equal : shape.sequences) {
      Settings& keys = rows.emplace_back(sizes_as_keys({{"batch", equal.count},
                                                        {"q_len", equal.q_len},
                                                        {"kv_len", equal.kv_len},
                                                        {"heads", shape.heads},
                                                        {"kv_heads", shape.kv_heads},
                                                        {"head_dim", shape.head_dim},
                                                        {"causal", shape.causal ? 1 : 0},
                                                        {"window", shape.window}},
                                                       shape.dtype));
      keys.emplace_back("attention", name_of(shape.algorithm));
      keys.emplace_back("kv_dtype", name_of(shape.kv_dtype));
    }
    return rows;
  }

  void read(files::OperatorReader& in) const override {
    Attention shape = read_attention(in, latent_);
    shape.backward = backward_;
    if (backward_) in.check([&] { check_backward(in.op); });
    in.op.attributes = std::move(shape);
  }
  void write(files::OperatorWriter& out, const Operator& op) const override {
    write_attention(out, op.attributes.as<Attention>());
  }

 private:
  bool latent_;
  bool backward_;
};

}  // namespace

const OpType& type_of(const Attention& shape) {
  static const AttentionType plain(false);
  static const AttentionType latent(true);
  static const AttentionType backward(false, true);
  return shape.backward ? backward : shape.latent ? latent : plain;
}

void add_attention(OpTypes& types) {
  for (const bool latent : {false, true}) types.push_back(&type_of(Attention{.latent = latent}));
  types.push_back(&type_of(Attention{.backward = true}));
}

}  // namespace tilesim
