#include "workloads/jobs/single_operator.hpp"

#include "hw_models/hardware_file.hpp"
#include "workloads/graph/pattern.hpp"
#include "workloads/kernels/flash.hpp"
#include "workloads/kernels/rows.hpp"

namespace tilesim {
namespace {

class Builder {
 public:
  Builder(Job& job, const Hardware& hardware, const Stack& stack, std::vector<std::string>& notes)
      : job_(job), keys_(job.keys), step_(job.step), hardware_(hardware), stack_(stack), notes_(notes) {
    graph_.segments.emplace_back();
  }

  OpGraph build() {
    if (job_.op == "gemm") {
      add_gemm();
    } else if (job_.op == "moe") {
      add_moe();
    } else if (job_.op == "attention" || job_.op == "mla") {
      add_attention();
    } else if (is_collective(job_.op)) {
      add_collective(parse_name<CollectiveKind>(job_.op));
    } else {
      add_rows(parse_name<RowKind>(job_.op));
    }
    return std::move(graph_);
  }

 private:
  void require(std::initializer_list<std::pair<const char*, Count>> needed) const {
    for (const auto& [key, value] : needed) {
      if (value == 0) throw InputError("{} needs '{}'", job_.op, key);
    }
  }

  Use activations(const char* name, double elements, DType type) {
    return graph_.add_tensor(name, Role::activations, elements, element_size(type));
  }

  void add(std::string name, Component component, Shape shape, std::vector<Use> reads,
           std::vector<Use> writes) {
    graph_.segments.back().ops.push_back(
        {std::move(name), component, std::move(shape), std::move(reads), std::move(writes)});
  }

  Precision linear_formats() {
    Precision precision = resolve_precision(Model{}, step_, hardware_);
    step_.dtype = precision.dtype;
    step_.weight_dtype = precision.weight_dtype;
    notes_.insert(notes_.end(), precision.notes.begin(), precision.notes.end());
    return precision;
  }

  void add_gemm() {
    require({{"m", keys_.m}, {"n", keys_.n}, {"k", keys_.k}});
    const Precision formats = linear_formats();
    const Gemm shape{step_.batch, keys_.m, keys_.n, keys_.k, formats.dtype, formats.weight_dtype};
    const DType between = activation_type(shape.dtype);
    // The measurement format has the input of an int8 product already in int8.
    const Use input =
        activations("input", product(shape.batch, shape.m, shape.k),
                    shape.dtype == DType::int8 || stack_.benchmark.narrow_input ? shape.dtype : between);
    const Use weights = graph_.add_tensor("weights", Role::weights, product(shape.batch, shape.n, shape.k),
                                          formats.weight_size);
    add("gemm", Component::ffn, shape, {input, weights},
        {activations("output", product(shape.batch, shape.m, shape.n), between)});
  }

  void add_moe() {
    require({{"tokens", keys_.tokens},
             {"hidden", keys_.hidden},
             {"intermediate", keys_.intermediate},
             {"experts", keys_.experts},
             {"top_k", keys_.top_k}});
    if (keys_.top_k > keys_.experts)
      throw InputError("top_k: {} is more than the {} experts", keys_.top_k, keys_.experts);
    if (keys_.experts % job_.layout.ep != 0)
      throw InputError("ep: {} does not divide {} experts", job_.layout.ep, keys_.experts);
    if (keys_.intermediate % job_.layout.tp != 0)
      throw InputError("tp: {} does not divide intermediate {}", job_.layout.tp, keys_.intermediate);
    const Precision formats = linear_formats();
    const Moe shape{keys_.tokens,  keys_.hidden,  keys_.intermediate / job_.layout.tp,
                    keys_.experts, keys_.top_k,   job_.layout.ep,
                    step_.routing, formats.dtype, formats.weight_dtype};
    const auto weights = [&](const char* name, Count matrices) {
      const double held = product(shape.experts / shape.ep);
      Use use =
          graph_.add_tensor(name, Role::weights, held * product(matrices, shape.hidden, shape.intermediate),
                            formats.weight_size);
      use.bytes *= active_experts(shape) / held;
      return use;
    };
    const double elements = product(shape.tokens, shape.hidden);
    const DType between = activation_type(shape.dtype);
    add("moe", Component::ffn, shape,
        {activations("input", elements, between), weights("gate_up", 2), weights("down", 1)},
        {activations("output", elements, between)});
  }

  Attention attention_shape() {
    require({{"q_len", keys_.q_len}, {"kv_len", keys_.kv_len}, {"heads", keys_.heads}});
    Attention shape{.sequences = {{step_.batch, keys_.q_len, keys_.kv_len}}, .heads = keys_.heads};
    if (job_.op == "mla") {
      require({{"kv_lora_rank", keys_.kv_lora_rank},
               {"qk_nope_dim", keys_.qk_nope_dim},
               {"qk_rope_dim", keys_.qk_rope_dim},
               {"v_dim", keys_.v_dim}});
      shape.latent = true;
      shape.absorbed = keys_.absorbed;
      shape.kv_heads = keys_.absorbed ? 1 : keys_.heads;
      shape.head_dim = (keys_.absorbed ? keys_.kv_lora_rank : keys_.qk_nope_dim) + keys_.qk_rope_dim;
      shape.v_dim = keys_.absorbed ? keys_.kv_lora_rank : keys_.v_dim;
    } else {
      require({{"head_dim", keys_.head_dim}});
      if (keys_.kv_heads == 0) keys_.kv_heads = keys_.heads;
      if (keys_.heads % keys_.kv_heads != 0)
        throw InputError("kv_heads: {} does not divide {} heads", keys_.kv_heads, keys_.heads);
      shape.kv_heads = keys_.kv_heads;
      shape.head_dim = shape.v_dim = keys_.head_dim;
      shape.causal = keys_.causal;
      shape.window = std::max<Count>(step_.window, 0);
      shape.algorithm = step_.attention;
    }
    shape.pattern = step_.pattern;
    shape = simplified(std::move(shape));
    if (shape.causal && keys_.q_len > keys_.kv_len) {
      throw InputError("kv_len: {} is less than q_len {}, which it includes", keys_.kv_len, keys_.q_len);
    }
    check_pattern(shape);
    shape.dtype = step_.dtype.value_or(hardware_.default_dtype());
    require_arithmetic(hardware_, shape.dtype);
    if (bits_of(shape.dtype) < 16 && shape.dtype != DType::fp8)
      throw InputError("dtype: attention has no {} kernel", name_of(shape.dtype));
    Step cache_only;
    cache_only.dtype = shape.dtype;
    cache_only.kv_dtype = step_.kv_dtype;
    shape.kv_dtype = resolve_precision(Model{}, cache_only, hardware_).kv_dtype;
    step_.dtype = shape.dtype;
    step_.kv_dtype = shape.kv_dtype;
    return shape;
  }

  // What an engine's attention call does first: it casts its inputs and appends them to the cache.
  void add_preparation(const Attention& shape, Count tokens, const Use& queries, const Use& cache) {
    const DType between = activation_type(shape.dtype);
    const Count kv_cols = shape.kv_heads * kv_width(shape);
    const auto cast = [&](Count cols, const Use& to) {
      add("cast", Component::attention, RowOp{RowKind::copy, tokens, cols, between},
          {activations("wide", product(tokens, cols), between)}, {to});
    };
    const bool casts = stack_.flash[flash_kind(shape)].timed_casts;
    const Use fresh = activations("keys_values", product(tokens, kv_cols), shape.kv_dtype);
    const Use appended{cache.tensor, fresh.bytes};
    if (shape.latent) {
      // Only the positional part of each query and key is rotated, and only the latent is cached.
      const Count cols = keys_.kv_lora_rank + keys_.qk_rope_dim * (1 + shape.heads);
      const Use rotated = activations("rotated", product(tokens, cols), between);
      const Use keys{cache.tensor,
                     element_size(between) * product(tokens, shape.kv_heads, keys_.qk_rope_dim)};
      add("rope", Component::attention, RowOp{RowKind::rope, tokens, cols, between}, {rotated},
          {rotated, keys});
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
    add("kv_write", Component::attention, RowOp{RowKind::kv_write, tokens, kv_cols, between}, {fresh},
        {appended});
  }

  void add_attention() {
    const Attention shape = attention_shape();
    const DType between = activation_type(shape.dtype);
    const Count tokens = to_count(product(step_.batch, keys_.q_len));
    const Count kv_cols = shape.kv_heads * kv_width(shape);
    const Use queries = activations("queries", product(tokens, shape.heads, shape.head_dim), shape.dtype);
    const Count visible = visible_keys(shape, shape.sequences[0]);
    const Count kept = shape.pattern && kept_keys(*shape.pattern) == 0 ? keys_.kv_len : visible;
    Use cache = graph_.add_tensor("kv_cache", Role::kv_cache, product(step_.batch, kept, kv_cols),
                                  element_size(shape.kv_dtype));
    cache.bytes = element_size(shape.kv_dtype) * product(step_.batch, visible, kv_cols);
    std::vector<Use> reads{queries, cache};
    if (has_form(shape, AttentionPattern::Form::top_k)) {
      const Selector& selector = shape.pattern->selector;
      const Count summaries = ceil_div(keys_.kv_len, shape.pattern->block);
      reads.push_back(
          activations("index_queries", product(tokens, selector.heads, selector.width), shape.dtype));
      reads.push_back(graph_.add_tensor("index_cache", Role::kv_cache,
                                        product(step_.batch, summaries, selector.width),
                                        element_size(shape.kv_dtype)));
    }
    if (stack_.benchmark.kv_write) add_preparation(shape, tokens, queries, cache);
    add(job_.op, Component::attention, shape, std::move(reads),
        {activations("output", product(tokens, shape.heads, shape.v_dim), between)});
  }

  void add_collective(CollectiveKind kind) {
    if (kind == CollectiveKind::send && keys_.devices == 0) keys_.devices = 2;
    require({{"devices", keys_.devices}, {"bytes", keys_.bytes}});
    const auto buffer = [&](const char* name, bool part) {
      return graph_.add_tensor(name, Role::activations,
                               product(keys_.bytes) / product(part ? keys_.devices : 1), Bytes{1});
    };
    add(job_.op, Component::network,
        Collective{kind, Bytes{product(keys_.bytes)}, keys_.devices, 1, keys_.devices},
        {buffer("input", kind == CollectiveKind::all_gather)},
        {buffer("output", kind == CollectiveKind::reduce_scatter)});
  }

  void add_rows(RowKind kind) {
    const bool raw = kind == RowKind::read || kind == RowKind::copy;
    step_.dtype = step_.dtype.value_or(hardware_.default_dtype());
    if (!raw) require_arithmetic(hardware_, *step_.dtype);
    RowOp shape{kind, keys_.rows, keys_.cols, activation_type(*step_.dtype)};
    if (raw) {
      require({{"bytes", keys_.bytes}});
      shape.rows = 1;
      shape.cols = ceil_div(keys_.bytes * 8, bits_of(shape.dtype) * (kind == RowKind::copy ? 2 : 1));
    } else {
      require({{"rows", keys_.rows}, {"cols", keys_.cols}});
    }
    const double elements = product(shape.rows, shape.cols);
    std::vector<Use> reads{activations("input", elements * (kind == RowKind::silu_mul ? 2 : 1), shape.dtype)};
    if (kind == RowKind::add) reads.push_back(activations("addend", elements, shape.dtype));
    std::vector<Use> writes;
    if (kind == RowKind::read) {
      graph_.segments.back().repeats = 1 / read_passes(reads.front().bytes);
    } else {
      writes.push_back(kind == RowKind::rope ? reads.front() : activations("output", elements, shape.dtype));
    }
    add(job_.op, kind == RowKind::rmsnorm || kind == RowKind::layernorm ? Component::norm : Component::ffn,
        shape, reads, writes);
  }

  Job& job_;
  OperatorKeys& keys_;
  Step& step_;
  const Hardware& hardware_;
  const Stack& stack_;
  std::vector<std::string>& notes_;
  OpGraph graph_;
};

}  // namespace

OpGraph operator_graph(Job& job, const Hardware& hardware, const Stack& stack,
                       std::vector<std::string>& notes) {
  return Builder(job, hardware, stack, notes).build();
}

}  // namespace tilesim
