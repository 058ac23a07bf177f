#include "workloads/ops/moe/moe.hpp"

#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/ops/moe/expert_parallel.hpp"
#include "workloads/ops/moe/experts.hpp"
#include "workloads/ops/moe/routing.hpp"

namespace tilesim {
namespace {

using files::kDegree;
using files::kExtent;

template <class Io>
void file_keys(Io& io, Moe& shape, files::Formats formats) {
  io.need("tokens", shape.tokens, {1, 0x1p40});
  io.need("hidden", shape.hidden, kExtent);
  io.need("intermediate", shape.intermediate, kExtent);
  io.need("experts", shape.experts, {1, limits::kExperts});
  io.need("top_k", shape.top_k, {1, limits::kExperts});
  io.may("ep", shape.ep, 1, kDegree);
  io.may("routing", shape.routing, Routing::uniform);
  io.may("gated", shape.gated, true);
  io.may("dtype", shape.dtype, formats.first);
  io.may("weight_dtype", shape.weight_dtype, formats.second);
}

void check_routing(const Moe& shape) {
  if (shape.top_k > shape.experts)
    throw InputError("top_k: {} is more than the {} experts", shape.top_k, shape.experts);
  if (shape.experts % shape.ep != 0)
    throw InputError("ep: {} does not divide {} experts", shape.ep, shape.experts);
}

void check(const files::OperatorReader& in, const Moe& shape) {
  in.require_uses(3, "its input, the gate-and-up weights and the down weights");
  check_formats(shape.dtype, shape.weight_dtype);
  check_routing(shape);
  const double held = product(shape.experts / shape.ep, shape.hidden, shape.intermediate);
  const auto whole = [&](const Use& use) { return Use{use.tensor, in.tensors[use.tensor].bytes}; };
  in.expect(whole(in.op.reads[1]), as_double(shape.up_matrices()) * held,
            fmt::format("experts / ep x {} x hidden x intermediate", shape.up_matrices()));
  in.expect(whole(in.op.reads[2]), held, "experts / ep x hidden x intermediate");
  // Experts that are spread over devices take in only the token-expert pairs that were sent to them.
  if (shape.ep > 1 || shape.top_k == 1) return;
  in.expect(in.op.reads[0], product(shape.tokens, shape.hidden), "tokens x hidden");
  in.expect(in.op.writes[0], product(shape.tokens, shape.hidden), "tokens x hidden");
}

// Before its experts are cut `tp` ways.
struct MoeKeys : Moe {
  Count tp = 1;
};

class MoeType : public OpType {
 public:
  MoeType() : OpType("moe", Component::ffn) {
    takes_pins = true;
    weight_keys = {"hidden", "intermediate"};
    reads_stored = true;
  }

  Flops useful_flops(const Operator& op) const override {
    const auto& shape = op.attributes.as<Moe>();
    return {product(2, shape.up_matrices() + 1, shape.tokens, shape.top_k, shape.hidden, shape.intermediate) /
            as_double(shape.ep)};
  }

  bool gathers(const Operator& /*op*/, const Use& /*read*/, const Tensor& /*tensor*/) const override {
    return true;
  }

  Attributes shard(const Operator& whole, const Operator& part) const override {
    Moe shape = whole.attributes.as<Moe>();
    shape.intermediate = shrunk(shape.intermediate, whole.reads[1], part.reads[1]);
    return shape;
  }

  void differentiate(const Operator& op, Gradient& gradient) const override {
    differentiate_experts(op, gradient);
  }

  std::size_t distribute(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout,
                         Count replicas) const override {
    return spread_experts(graph, segment, position, layout, replicas);
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller caller) const override {
    return expand_experts(op, stack.routing, caller);
  }

  void add_keys(Fields& fields, OpKeys& all) const override {
    auto& keys = all.as<MoeKeys>();
    fields.add("tokens", keys.tokens, kExtent, "tokens that enter the layer");
    fields.add("hidden", keys.hidden, kExtent, "hidden size");
    fields.add("intermediate", keys.intermediate, kExtent, "intermediate size of one expert");
    fields.add("experts", keys.experts, {1, limits::kExperts}, "number of routed experts");
    fields.add("top_k", keys.top_k, {1, limits::kExperts}, "experts that each token visits");
    fields.add("tp", keys.tp, kDegree, "devices that share each expert");
    fields.add("ep", keys.ep, kDegree, "devices that the experts are spread over");
    fields.add("routing", keys.routing,
               "how tokens spread over the experts: uniform, balanced, typical or skewed");
    fields.add("gated", keys.gated, "an expert has a gate projection");
    fields.add("weight_dtype", all.weight_dtype, "format of the weights");
    all.add_pins(fields);
  }

  void build(SingleOperator& alone) const override {
    const auto& keys = alone.keys.as<MoeKeys>();
    alone.require({{"tokens", keys.tokens},
                   {"hidden", keys.hidden},
                   {"intermediate", keys.intermediate},
                   {"experts", keys.experts},
                   {"top_k", keys.top_k}});
    check_routing(keys);
    if (keys.intermediate % keys.tp != 0)
      throw InputError("tp: {} does not divide intermediate {}", keys.tp, keys.intermediate);
    const Precision formats = alone.linear_formats();
    Moe shape = static_cast<const Moe&>(keys);
    shape.intermediate /= keys.tp;
    shape.dtype = formats.dtype;
    shape.weight_dtype = formats.weight_dtype;
    const auto weights = [&](const char* tensor, Count matrices) {
      const Count held = shape.experts / shape.ep;
      Use use =
          alone.graph.add_tensor(tensor, Role::weights, {held, shape.hidden, matrices * shape.intermediate},
                                 shape.weight_dtype, formats.weight_size);
      use.bytes *= active_experts(shape) / as_double(held);
      return use;
    };
    const auto rows = [&](const char* tensor) {
      return alone.activations(tensor, {shape.tokens, shape.hidden}, activation_type(shape.dtype));
    };
    alone.add(shape, {rows("input"), weights("gate_up", shape.up_matrices()), weights("down", 1)},
              {rows("output")});
  }

  void read(files::OperatorReader& in) const override {
    Moe shape;
    file_keys(in.entry, shape, in.formats());
    in.needs_arithmetic(shape.dtype);
    in.check([&] { check(in, shape); });
    // Idle experts are not read.
    for (const std::size_t index : {1U, 2U}) {
      if (in.names_whole(index))
        in.op.reads[index].bytes *= active_experts(shape) / as_double(shape.experts / shape.ep);
    }
    in.op.attributes = shape;
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    Moe shape = op.attributes.as<Moe>();
    file_keys(out, shape, out.formats);
    out.exact = true;
  }
};

}  // namespace

const OpType& type_of(const Moe& /*shape*/) {
  static const MoeType type;
  return type;
}

void add_moe(OpTypes& types) { types.push_back(&type_of(Moe{})); }

}  // namespace tilesim
