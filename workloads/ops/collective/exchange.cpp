#include "workloads/ops/collective/exchange.hpp"

#include "workloads/ops/collective/lowering.hpp"
#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {
namespace {

constexpr Bounds kDevices{2, files::kDegree.high};
constexpr Bounds kExperts{1, limits::kExperts};
constexpr Bounds kCores{0, 1 << 16};

template <class Io>
void file_keys(Io& io, Exchange& shape, DType dtype) {
  io.need("devices", shape.devices, kDevices);
  io.may("world", shape.world, shape.devices, kDevices);
  io.need("tokens", shape.tokens, {1, 0x1p40});
  io.need("hidden", shape.hidden, files::kExtent);
  io.need("experts", shape.experts, {1, 4 * kExperts.high});
  io.need("top_k", shape.top_k, kExperts);
  io.may("groups", shape.groups, 1, kExperts);
  io.may("top_groups", shape.top_groups, 1, kExperts);
  io.may("exchange", shape.form, ExchangeForm::automatic);
  io.may("comm_cores", shape.comm_cores, 0, kCores);
  io.may("imbalance", shape.imbalance, 1, {1, kDevices.high});
  io.may("dtype", shape.dtype, dtype);
  io.may("decoding", shape.decoding, false);
}

void check(const Exchange& shape) {
  if (shape.top_k > shape.experts)
    throw InputError("top_k: {} is more than the {} experts", shape.top_k, shape.experts);
  if (shape.devices > shape.experts)
    throw InputError("devices: {} are more than the {} experts", shape.devices, shape.experts);
  if (shape.top_groups > shape.groups)
    throw InputError("top_groups: {} are more than the {} groups", shape.top_groups, shape.groups);
  if (shape.world % shape.devices != 0)
    throw InputError("world: {} is no multiple of {} devices", shape.world, shape.devices);
}

struct ExchangeKeys : Exchange {
  Count nodes = 0;
};

class ExchangeType : public OpType {
 public:
  explicit ExchangeType(Leg leg) : OpType(name_of(leg), Component::network), leg_(leg) {
    communicates = true;
    weight_keys = {"hidden", "experts", "top_k"};
  }

  // Gradients go back the way that the tokens came.
  void differentiate(const Operator& op, Gradient& gradient) const override {
    Exchange shape = op.attributes.as<Exchange>();
    shape.leg = leg_ == Leg::dispatch ? Leg::combine : Leg::dispatch;
    shape.dtype = activation_type(shape.dtype);
    gradient.add("grad", shape, {gradient.from(op.writes[0])}, {gradient.to(op.reads[0])});
  }

  Communication communication(const Operator& op, const Device& device, const Stack& stack) const override {
    return time_exchange(op.attributes.as<Exchange>(), device, stack);
  }

  void add_keys(Fields& fields, OpKeys& all) const override {
    auto& keys = all.as<ExchangeKeys>();
    fields.add("exchange", keys.form,
               "DeepEP's low_latency or bulk kernels, all_to_all, or auto for the engine's choice");
    fields.add("devices", keys.devices, kDevices, "devices that take part");
    fields.add("nodes", keys.nodes, {0, kDevices.high},
               "nodes that the devices must span, as a check on the system, or 0 for any");
    fields.add("tokens", keys.tokens, files::kExtent, "tokens that each device sends");
    fields.add("hidden", keys.hidden, files::kExtent, "hidden size");
    fields.add("experts", keys.experts, kExperts, "number of routed experts");
    fields.add("top_k", keys.top_k, kExperts, "experts that each token visits");
    fields.add("comm_cores", keys.comm_cores, kCores,
               "cores (SMs) that the bulk kernels occupy, or 0 for the stack's number");
  }

  void build(SingleOperator& alone) const override {
    const auto& keys = alone.keys.as<ExchangeKeys>();
    alone.require({{"devices", keys.devices},
                   {"tokens", keys.tokens},
                   {"hidden", keys.hidden},
                   {"experts", keys.experts},
                   {"top_k", keys.top_k}});
    Exchange shape = static_cast<const Exchange&>(keys);
    shape.leg = leg_;
    shape.world = alone.devices = keys.devices;
    const DType wide = alone.row_format(false);
    shape.dtype = alone.keys.dtype.value_or(wide);
    check(shape);
    const Count nodes =
        alone.system.platform ? keys.devices : ceil_div(keys.devices, alone.system.node.devices);
    if (keys.nodes > 0 && keys.nodes != nodes) {
      throw InputError("nodes: {} devices lie in {} of system {}, not in {}; set node.devices={}",
                       keys.devices, nodes, alone.system.name, keys.nodes,
                       ceil_div(keys.devices, keys.nodes));
    }
    const Use own = alone.activations("tokens", {shape.tokens, shape.hidden}, wide);
    const Use pairs =
        alone.activations("pairs", {product(shape.tokens, shape.top_k), shape.hidden}, shape.dtype);
    alone.add(shape, {leg_ == Leg::dispatch ? own : pairs}, {leg_ == Leg::dispatch ? pairs : own});
  }

  void read(files::OperatorReader& in) const override {
    // On one device it is a row kernel, which sums each token's results.
    if (leg_ == Leg::combine && !in.entry.has("devices")) return type_of(RowOp{RowKind::combine}).read(in);
    Exchange shape{.leg = leg_};
    file_keys(in.entry, shape, in.formats().first);
    in.needs.devices = std::max(in.needs.devices, shape.world);
    in.check([&] {
      in.require_uses(1, "its tokens");
      check(shape);
    });
    in.op.attributes = shape;
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    Exchange shape = op.attributes.as<Exchange>();
    file_keys(out, shape, out.formats.first);
  }

 private:
  Leg leg_;
};

}  // namespace

const OpType& type_of(const Exchange& shape) {
  static const ExchangeType dispatch(Leg::dispatch);
  static const ExchangeType combine(Leg::combine);
  return shape.leg == Leg::dispatch ? dispatch : combine;
}

}  // namespace tilesim
