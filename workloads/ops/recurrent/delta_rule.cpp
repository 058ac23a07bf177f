// The gated delta rule as an operator. Its kernels are in delta_kernels.cpp.
#include "workloads/ops/recurrent/delta_kernels.hpp"
#include "workloads/ops/recurrent/state.hpp"

namespace tilesim {
namespace {

class DeltaRuleType : public SizedOperator {
 public:
  DeltaRuleType()
      : SizedOperator(
            "delta_rule", Component::attention,
            {{"batch", "number of sequences", Axis::tokens, 1},
             {"seq", "new tokens of each sequence", Axis::tokens},
             {"heads",
              "value heads, each with its own state",
              Axis::sharded_weights,
              0,
              {1, limits::kHeads},
              1},
             {"key_heads", "query and key heads", Axis::sharded_weights, 0, {1, limits::kHeads}},
             {"key_dim", "width of a query or key", Axis::weights, 128, {1, 1024}},
             {"value_dim", "width of a value", Axis::weights, 128, {1, 4096}},
             Key::choice("gate", "whether the state decays per head, or per key channel as in KDA",
                         {"head", "channel"}),
             Key::choice("fusion", "on keeps a prefill's state on the chip; off runs a chain of kernels",
                         {"on", "off"}),
             state_dtype_key()}) {
    provenance = Provenance::measured;
  }

  std::vector<Argument> arguments(const SizedOp& sized) const override {
    const DeltaRule shape = DeltaRule::of(sized);
    if (shape.heads % shape.key_heads != 0)
      throw InputError("key_heads: {} do not divide {} heads", shape.key_heads, shape.heads);
    const double tokens = product(shape.batch, shape.seq);
    // Each head has a rate of learning beside its decays.
    const Count gates = 1 + (shape.channel_gate ? shape.key_dim : 1);
    return {{"queries_keys", Access::read, {tokens, shape.key_heads, 2 * shape.key_dim}},
            {"values", Access::read, {tokens, shape.heads, shape.value_dim}},
            {"gates", Access::read, {tokens, shape.heads, gates}},
            {"output", Access::write, {tokens, shape.heads, shape.value_dim}},
            {"state",
             Access::update,
             {shape.batch, shape.heads, shape.key_dim * shape.value_dim},
             Role::kv_cache,
             shape.state_dtype}};
  }

  Flops useful_flops(const Operator& op) const override {
    return recurrence_flops(DeltaRule::of(sizes_of(op)));
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller caller) const override {
    DeltaRule shape = DeltaRule::of(sizes_of(op));
    // A benchmark names its kernel, and a model takes what its engine has.
    if (caller == Caller::model)
      shape.fused =
          shape.fused && (shape.channel_gate ? stack.recurrent.channel_delta : stack.recurrent.delta).offered;
    Expansion expansion{{op}, delta_workspace(shape)};
    expansion.stages.front().attributes = shape.sized();
    return expansion;
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    return delta_kernels(op, target);
  }
};

}  // namespace

const OpType& delta_rule_type() {
  static const DeltaRuleType type;
  return type;
}

DeltaRule DeltaRule::of(const SizedOp& shape) {
  const auto [batch, seq, heads, key_heads, key_dim, value_dim, gate, fusion, state] = shape.first<9>();
  return {
      batch,      seq, heads, key_heads, key_dim, value_dim, gate == 2, fusion == 1, state_dtype_at(state),
      shape.dtype};
}

SizedOp DeltaRule::sized() const {
  return {&delta_rule_type(),
          {batch, seq, heads, key_heads, key_dim, value_dim, channel_gate ? 2 : 1, fused ? 1 : 2,
           size_of_state_dtype(state_dtype)},
          dtype};
}

}  // namespace tilesim
