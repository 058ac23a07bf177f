#include "workloads/files/checks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "workloads/graph/pattern.hpp"
#include "workloads/graph/transformer.hpp"

namespace tilesim::files {
namespace {

constexpr double kRounding = 1e-9;

class OperatorCheck {
 public:
  OperatorCheck(const Operator& op, const OpGraph& graph) : op_(op), graph_(graph) {}

  void operator()(const Gemm& shape) const {
    require_uses(2, "its input and its weights");
    check_formats(shape.dtype, shape.weight_dtype);
    // A gate in the epilogue is half of the columns, unless it comes as a tensor of its own.
    const bool gated = std::ranges::count(shape.fused, RowKind::silu_mul) > 0 &&
                       elements_of(op_.writes[0]) < 0.75 * product(shape.batch, shape.m, shape.n);
    expect(op_.reads[0], product(shape.batch, shape.m, shape.k), "batch x m x k");
    expect(op_.reads[1], product(shape.batch, shape.k, shape.n), "batch x k x n");
    expect(op_.writes[0], product(shape.batch, shape.m, shape.n) / (gated ? 2 : 1), "batch x m x n");
    if (product(shape.batch, std::max(shape.m, shape.n)) > 0x1p60) throw InputError("batch: is too large");
  }

  void operator()(const RowOp& shape) const {
    if (op_.reads.empty()) throw InputError("reads nothing");
    if (op_.writes.empty() && shape.kind != RowKind::read) throw InputError("writes nothing");
    const double elements = product(shape.rows, shape.cols);
    if (shape.kind <= RowKind::add && shape.fused.empty()) {
      const bool gated = shape.kind == RowKind::silu_mul && op_.reads.size() == 1;
      expect(op_.reads[0], elements * (gated ? 2 : 1), gated ? "2 x rows x cols" : "rows x cols");
      expect(op_.writes[0], elements, "rows x cols");
      return;
    }
    // The others gather, scatter or do several things at once, so their operands only bound them.
    double all = 0;
    for (const auto* uses : {&op_.reads, &op_.writes}) {
      for (const Use& use : *uses) all += elements_of(use);
    }
    if (elements > all * (1 + kRounding))
      throw InputError("rows x cols is {}, and its tensors have only {} elements", elements, all);
  }

  void operator()(const Attention& shape) const {
    require_uses(2, "the queries, and the keys and values as one tensor");
    if (shape.heads % shape.kv_heads != 0)
      throw InputError("kv_heads: {} does not divide {} heads", shape.kv_heads, shape.heads);
    if (shape.absorbed && shape.v_dim > shape.head_dim) throw InputError("v_dim: is more than head_dim");
    check_formats(shape.dtype, shape.dtype);
    if (bits_of(shape.dtype) < 16 && shape.dtype != DType::fp8)
      throw InputError("dtype: attention has no {} kernel", name_of(shape.dtype));
    double tokens = 0;
    double keys = 0;
    for (const Sequences& equal : shape.sequences) {
      if (shape.causal && equal.q_len > equal.kv_len)
        throw InputError("kv_len: {} is less than q_len {}, which it includes", equal.kv_len, equal.q_len);
      tokens += product(equal.count, equal.q_len);
      keys += product(equal.count, equal.kv_len);
    }
    if (tokens > product(kMaxTokens)) throw InputError("has over {} tokens", kMaxTokens);
    check_pattern(simplified(shape));
    double seen = 0;
    for (const Sequences& equal : shape.sequences) seen += product(equal.count, visible_keys(shape, equal));
    expect(op_.reads[0], tokens * product(shape.heads, shape.head_dim), "batch x q_len x heads x head_dim");
    expect(op_.writes[0], tokens * product(shape.heads, shape.v_dim), "batch x q_len x heads x v_dim");
    const double width = product(shape.kv_heads, kv_width(shape));
    // Keys that were expanded from a latent are read in the cache's format, whatever their tensor's.
    if (shape.latent &&
        std::abs(op_.reads[1].bytes / element_size(shape.kv_dtype) / (seen * width) - 1) <= kRounding)
      return;
    // It may name all the keys, or only those that it sees.
    const double named = elements_of(op_.reads[1]) / width;
    expect(op_.reads[1], std::clamp(named, std::min(seen, keys), keys) * width,
           "batch x kv_len x kv_heads x (head_dim + v_dim)");
  }

  void operator()(const Moe& shape) const {
    require_uses(3, "its input, the gate-and-up weights and the down weights");
    check_formats(shape.dtype, shape.weight_dtype);
    if (shape.top_k > shape.experts)
      throw InputError("top_k: {} is more than the {} experts", shape.top_k, shape.experts);
    if (shape.experts % shape.ep != 0)
      throw InputError("ep: {} does not divide {} experts", shape.ep, shape.experts);
    const double held = product(shape.experts / shape.ep, shape.hidden, shape.intermediate);
    const auto whole = [&](const Use& use) { return Use{use.tensor, graph_.tensors[use.tensor].bytes}; };
    expect(whole(op_.reads[1]), 2 * held, "experts / ep x 2 x hidden x intermediate");
    expect(whole(op_.reads[2]), held, "experts / ep x hidden x intermediate");
    // Experts that are spread over devices take in only the token-expert pairs that were sent to them.
    if (shape.ep > 1 || shape.top_k == 1) return;
    expect(op_.reads[0], product(shape.tokens, shape.hidden), "tokens x hidden");
    expect(op_.writes[0], product(shape.tokens, shape.hidden), "tokens x hidden");
  }

  void operator()(const Collective& shape) const {
    require_uses(1, "its buffer");
    if (shape.world % (shape.devices * shape.stride) != 0)
      throw InputError("world: {} is no multiple of devices x stride", shape.world);
    const Bytes buffer = std::max(op_.reads[0].bytes, op_.writes[0].bytes);
    if (shape.kind == CollectiveKind::all_reduce && std::abs(shape.bytes / buffer - 1) > kRounding)
      throw InputError("bytes is {}, and its buffer has {}", shape.bytes.value, buffer.value);
  }

  void operator()(const UserKernel& /*unused*/) const {}

 private:
  double elements_of(const Use& use) const {
    const Tensor& tensor = graph_.tensors[use.tensor];
    return tensor.elements * (use.bytes / tensor.bytes);
  }

  void require_uses(std::size_t reads, const char* which) const {
    if (op_.reads.size() < reads) throw InputError("must read {}", which);
    if (op_.writes.empty()) throw InputError("writes nothing");
  }

  void expect(const Use& use, double elements, const char* formula) const {
    if (std::abs(elements_of(use) / elements - 1) <= kRounding) return;
    throw InputError("{} is {:.15g}, and tensor '{}' gives it {:.15g} elements", formula, elements,
                     graph_.tensors[use.tensor].name, elements_of(use));
  }

  const Operator& op_;
  const OpGraph& graph_;
};

std::vector<const Operator*> in_order(const OpGraph& graph) {
  std::vector<const Operator*> ops;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) ops.push_back(&op);
  }
  return ops;
}

struct EarlyRead {
  TensorId tensor;
  std::size_t reader;
  std::size_t writer;
};

// An operator that updates an input in place is its first writer, and so waits for no other.
std::vector<EarlyRead> early_reads(const OpGraph& graph, const std::vector<const Operator*>& ops) {
  std::vector<std::size_t> first_writer(graph.tensors.size(), ops.size());
  for (std::size_t index = ops.size(); index-- > 0;) {
    for (const Use& use : ops[index]->writes) first_writer[use.tensor] = index;
  }
  std::vector<EarlyRead> found;
  for (std::size_t index = 0; index < ops.size(); ++index) {
    for (const Use& use : ops[index]->reads) {
      const std::size_t writer = first_writer[use.tensor];
      if (graph.tensors[use.tensor].role == Role::activations && writer > index && writer < ops.size())
        found.push_back({use.tensor, index, writer});
    }
  }
  return found;
}

bool feeds(const std::vector<const Operator*>& ops, std::size_t from, std::size_t to) {
  std::set<TensorId> derived;
  bool reached = false;
  for (std::size_t index = from; index <= to; ++index) {
    reached = index == from || std::ranges::any_of(ops[index]->reads, [&](const Use& use) {
                return derived.contains(use.tensor);
              });
    if (!reached) continue;
    for (const Use& use : ops[index]->writes) derived.insert(use.tensor);
  }
  return reached;
}

}  // namespace

void check_operator(const Operator& op, const OpGraph& graph) {
  std::visit(OperatorCheck(op, graph), op.shape);
}

void check_order(const OpGraph& graph, const std::vector<bool>& carried,
                 const std::vector<std::string>& places) {
  const std::vector<const Operator*> ops = in_order(graph);
  for (const auto& [tensor, reader, writer] : early_reads(graph, ops)) {
    if (carried[tensor]) continue;
    throw InputError(
        "{}: '{}' reads '{}' before '{}' at {} writes it, {}; if it comes from the previous repeat, mark the "
        "tensor \"carried\": true",
        places[reader], ops[reader]->name, graph.tensors[tensor].name, ops[writer]->name, places[writer],
        feeds(ops, reader, writer) ? "and the two form a cycle" : "so it is listed before its producer");
  }
}

std::vector<bool> carried_tensors(const OpGraph& graph) {
  std::vector<bool> carried(graph.tensors.size());
  for (const EarlyRead& read : early_reads(graph, in_order(graph))) carried[read.tensor] = true;
  return carried;
}

}  // namespace tilesim::files
