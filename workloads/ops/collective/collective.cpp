#include "workloads/ops/collective/collective.hpp"

#include "workloads/ops/collective/exchange.hpp"
#include "workloads/ops/collective/timing.hpp"
#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"

namespace tilesim {
namespace {

using files::kDegree;
using files::kSize;

template <class Io>
void file_keys(Io& io, Collective& shape) {
  io.need("bytes", shape.bytes, {kSize.low, 0x1p50});
  io.need("devices", shape.devices, {2, kDegree.high});
  io.may("stride", shape.stride, 1, kDegree);
  io.may("world", shape.world, shape.devices * shape.stride, kDegree);
  io.may("rail", shape.rail, -1, {-1, kDegree.high});
}

void check(const files::OperatorReader& in, const Collective& shape) {
  in.require_uses(1, "its buffer");
  if (shape.world % (shape.devices * shape.stride) != 0)
    throw InputError("world: {} is no multiple of devices x stride", shape.world);
  if (shape.rail >= shape.stride)
    throw InputError("rail: {} must be less than the stride, {}", shape.rail, shape.stride);
  const Bytes buffer = std::max(in.op.reads[0].bytes, in.op.writes[0].bytes);
  if (shape.kind == CollectiveKind::all_reduce && !files::alike(shape.bytes.value, buffer.value))
    throw InputError("bytes is {}, and its buffer has {}", shape.bytes.value, buffer.value);
}

struct CollectiveKeys {
  Count devices = 0, bytes = 0;
};

class CollectiveType : public OpType {
 public:
  explicit CollectiveType(CollectiveKind kind) : OpType(name_of(kind), Component::network), kind_(kind) {
    communicates = true;
    fetches = kind == CollectiveKind::all_gather || kind == CollectiveKind::send;
    weight_keys = {"bytes"};
  }

  // Gathering and scattering are each other's gradients. Every device already has that of a sum.
  void differentiate(const Operator& op, Gradient& gradient) const override {
    Collective shape = op.attributes.as<Collective>();
    if (kind_ == CollectiveKind::all_reduce) {
      gradient.pass(op.writes[0], op.reads[0]);
      return gradient.owe_sum();
    }
    if (kind_ == CollectiveKind::all_gather) shape.kind = CollectiveKind::reduce_scatter;
    if (kind_ == CollectiveKind::reduce_scatter) shape.kind = CollectiveKind::all_gather;
    gradient.add("grad", shape, {gradient.from(op.writes[0])}, {gradient.to(op.reads[0])});
  }

  // On a sequential core, DMA engines do the work.
  Communication communication(const Operator& op, const Device& device, const Stack& stack) const override {
    Communication time = time_collective(op.attributes.as<Collective>(), device, stack);
    time.cores = device.hardware.core.sequential ? 0 : stack.collectives.cores;
    return time;
  }

  void add_keys(Fields& fields, OpKeys& keys) const override {
    fields.add("devices", keys.as<CollectiveKeys>().devices, {2, kDegree.high}, "devices that take part");
    fields.add("bytes", keys.as<CollectiveKeys>().bytes, {1, 0x1p50},
               "size of the whole buffer on one device");
  }

  void build(SingleOperator& alone) const override {
    auto& keys = alone.keys.as<CollectiveKeys>();
    if (kind_ == CollectiveKind::send && keys.devices == 0) keys.devices = 2;
    alone.require({{"devices", keys.devices}, {"bytes", keys.bytes}});
    alone.devices = keys.devices;
    const auto buffer = [&](const char* tensor, bool part) {
      return alone.activations(tensor, {as_double(keys.bytes) / as_double(part ? keys.devices : 1)},
                               DType::int8);
    };
    alone.add(Collective{kind_, Bytes{as_double(keys.bytes)}, keys.devices, 1, keys.devices},
              {buffer("input", kind_ == CollectiveKind::all_gather)},
              {buffer("output", kind_ == CollectiveKind::reduce_scatter)});
  }

  void read(files::OperatorReader& in) const override {
    files::Entry& entry = in.entry;
    Collective shape{.kind = kind_, .devices = kind_ == CollectiveKind::send ? 2 : 0};
    if (!in.op.reads.empty() && !in.op.writes.empty())
      shape.bytes = std::max(in.op.reads[0].bytes, in.op.writes[0].bytes);
    file_keys(entry, shape);
    if (as_double(shape.world) > kDegree.high)
      entry.refuse(fmt::format("spans over {} devices", kDegree.high));
    in.needs.devices = std::max(in.needs.devices, shape.world);
    in.check([&] { check(in, shape); });
    in.op.attributes = shape;
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    Collective shape = op.attributes.as<Collective>();
    file_keys(out, shape);
  }

 private:
  CollectiveKind kind_;
};

}  // namespace

const OpType& type_of(const Collective& shape) {
  static const auto kinds = all_values<CollectiveKind>();
  static const std::vector<CollectiveType> types(kinds.begin(), kinds.end());
  return types[index_of(shape.kind)];
}

void add_collective(OpTypes& types) {
  for (const CollectiveKind kind : all_values<CollectiveKind>()) types.push_back(&type_of(Collective{kind}));
  for (const Leg leg : all_values<Leg>()) types.push_back(&type_of(Exchange{leg}));
}

}  // namespace tilesim
