#include "workloads/ops/gemm/gemm.hpp"

#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/gemm/alternatives.hpp"
#include "workloads/ops/gemm/gemm_gradient.hpp"
#include "workloads/ops/gemm/mapping_search.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/ops/rows/chain.hpp"

namespace tilesim {
namespace {

using files::kExtent;

template <class Io>
void file_keys(Io& io, Gemm& shape, files::Formats formats) {
  io.may("batch", shape.batch, 1, kExtent);
  io.need("m", shape.m, {1, 0x1p40});
  io.need("n", shape.n, kExtent);
  io.need("k", shape.k, kExtent);
  io.may("dtype", shape.dtype, formats.first);
  io.may("weight_dtype", shape.weight_dtype, formats.second);
  io.may("fused", shape.fused, {});
}

void check(const files::OperatorReader& in, const Gemm& shape) {
  in.require_uses(2, "its input and its weights");
  check_formats(shape.dtype, shape.weight_dtype);
  // A gate in the epilogue is half of the columns, unless it comes as a tensor of its own.
  const bool gated = std::ranges::count(shape.fused, RowKind::silu_mul) > 0 &&
                     in.tensors.elements_of(in.op.writes[0]) < 0.75 * product(shape.batch, shape.m, shape.n);
  in.expect(in.op.reads[0], product(shape.batch, shape.m, shape.k), "batch x m x k");
  in.expect(in.op.reads[1], product(shape.batch, shape.k, shape.n), "batch x k x n");
  in.expect(in.op.writes[0], product(shape.batch, shape.m, shape.n) / (gated ? 2 : 1), "batch x m x n");
  if (product(shape.batch, std::max(shape.m, shape.n)) > 0x1p60) throw InputError("batch: is too large");
}

// Each layer has weights of its own, which the one before has not brought into any cache.
void add_sections(Chain& chain, const Operator& op, const Use& input) {
  const auto& whole = op.attributes.as<Gemm>();
  const double width = as_double(std::accumulate(whole.sections.begin(), whole.sections.end(), Count{0}));
  for (const Count& section : whole.sections) {
    const double share = as_double(section) / width;
    Gemm shape = whole;
    shape.n = to_count(as_double(whole.n) * share);
    const TensorId weights = &section == whole.sections.data() ? op.reads[1].tensor : kUnseen;
    chain.add("gemm", shape, {input, {weights, op.reads[1].bytes * share}},
              {{op.writes[0].tensor, op.writes[0].bytes * share}});
  }
}

class GemmType : public OpType {
 public:
  GemmType() : OpType("gemm", Component::ffn) {
    takes_pins = tunes = true;
    weight_keys = {"n", "k"};
    reads_stored = true;
  }

  Flops useful_flops(const Operator& op) const override {
    const auto& shape = op.attributes.as<Gemm>();
    return {product(2, shape.groups.empty() ? shape.batch : 1, shape.m, shape.n, shape.k)};
  }

  // Scales for each block of a row are the kernel's own to find.
  std::optional<DType> input_format(const Operator& op) const override {
    const auto& shape = op.attributes.as<Gemm>();
    return shape.dtype == shape.weight_dtype ? std::optional(shape.dtype) : std::nullopt;
  }

  std::optional<Attributes> fuse(const Operator& op, RowKind work, Side side,
                                 const Fusion& fusion) const override {
    const bool merges = work == RowKind::silu_mul
                            ? fusion.gated_activation
                            : fusion.activation && (work == RowKind::gelu || work == RowKind::relu);
    if (side == Side::before || !merges) return {};
    Gemm shape = op.attributes.as<Gemm>();
    shape.fused.push_back(work);
    return shape;
  }

  std::optional<Attributes> with_format(const Operator& op, const LinearFormat& format) const override {
    Gemm shape = op.attributes.as<Gemm>();
    std::tie(shape.dtype, shape.weight_dtype) = std::tie(format.dtype, format.weight_dtype);
    return shape;
  }

  void differentiate(const Operator& op, Gradient& gradient) const override {
    differentiate_gemm(op, gradient);
  }

  // A batch is of heads. A single product is split by its input's columns or by its output's.
  Attributes shard(const Operator& whole, const Operator& part) const override {
    Gemm shape = whole.attributes.as<Gemm>();
    if (shape.batch > 1) {
      shape.batch = shrunk(shape.batch, whole.reads[1], part.reads[1]);
    } else {
      shape.k = shrunk(shape.k, whole.reads[0], part.reads[0]);
      shape.n = shrunk(shape.n, whole.writes[0], part.writes[0]);
    }
    return shape;
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller /*caller*/) const override {
    const auto& shape = op.attributes.as<Gemm>();
    const bool apart = !shape.sections.empty() && !stack.fusion.projections && shape.fused.empty();
    if (bits_of(shape.dtype) >= 16 && !apart) return {{op}};
    Chain chain(op);
    Uses reads = op.reads;
    if (bits_of(shape.dtype) < 16)
      reads.front() = chain.quantized(reads.front(), (shape.groups.empty() ? shape.batch : 1) * shape.m,
                                      shape.k, shape.dtype);
    if (apart) {
      add_sections(chain, op, reads.front());
    } else {
      chain.add("gemm", op.attributes, reads, op.writes);
    }
    return chain.take();
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    const auto& shape = op.attributes.as<Gemm>();
    const Hardware& hardware = target.device.hardware;
    const GemmLibrary& library = library_of(shape, hardware, target.stack);
    if (shape.mixed_unit) require_arithmetic(hardware, shape.dtype);
    if (shape.m <= library.gemv_rows && shape.groups.empty() && target.pins == Mapping{})
      return {declare_gemv(op, hardware, target.stack)};
    const auto older = library.warp_level || is_misaligned(shape, library)
                           ? std::optional(at_warp_level(hardware))
                           : std::nullopt;
    const GemmKernel gemm(op, older ? *older : hardware, target.stack);
    if (!target.tuned) {
      target.tuned = choose_mapping(gemm, target.pins, target.residency, target.device);
      if (target.alternatives != nullptr)
        *target.alternatives = alternatives_to(*target.tuned, gemm, target.residency, target.device);
    }
    return gemm.declare(*target.tuned);
  }

  void add_keys(Fields& fields, OpKeys& keys) const override {
    auto& shape = keys.as<Gemm>();
    fields.add("batch", shape.batch, kExtent, "number of independent GEMMs");
    fields.add("m", shape.m, kExtent, "rows of the input");
    fields.add("n", shape.n, kExtent, "columns of the output");
    fields.add("k", shape.k, kExtent, "inner dimension, which is summed over");
    fields.add("weight_dtype", keys.weight_dtype, "format of the weights");
    keys.add_pins(fields);
  }

  void build(SingleOperator& alone) const override {
    auto& shape = alone.keys.as<Gemm>();
    alone.require({{"m", shape.m}, {"n", shape.n}, {"k", shape.k}});
    const Precision formats = alone.linear_formats();
    shape.dtype = formats.dtype;
    shape.weight_dtype = formats.weight_dtype;
    const DType between = activation_type(shape.dtype);
    // The measurement format has the input of an int8 product already in int8.
    const Use input = alone.activations(
        "input", {shape.batch, shape.m, shape.k},
        shape.dtype == DType::int8 || alone.stack.benchmark.narrow_input ? shape.dtype : between);
    const Use weights = alone.graph.add_tensor("weights", Role::weights, {shape.batch, shape.n, shape.k},
                                               shape.weight_dtype, formats.weight_size);
    alone.add(shape, {input, weights},
              {alone.activations("output", {shape.batch, shape.m, shape.n}, between)});
  }

  std::vector<Settings> keys_of(const Operator& op) const override {
    const auto& shape = op.attributes.as<Gemm>();
    Settings keys =
        sizes_as_keys({{"batch", shape.batch}, {"m", shape.m}, {"n", shape.n}, {"k", shape.k}}, shape.dtype);
    keys.emplace_back("weight_dtype", name_of(shape.weight_dtype));
    return {keys};
  }

  bool timed_as_gemm(const Operator& /*op*/) const override { return true; }

  void read(files::OperatorReader& in) const override {
    files::Entry& entry = in.entry;
    Gemm shape;
    if (in.op.reads.size() > 1) {
      entry.may("batch", shape.batch, 1, kExtent);
      entry.may("k", shape.k, files::implied(in.tensors.details(in.op.reads[0].tensor).width), kExtent);
      if (shape.k > 0) {
        shape.m = files::implied(in.tensors.elements_of(in.op.reads[0]) / product(shape.batch, shape.k));
        shape.n = files::implied(in.tensors.elements_of(in.op.reads[1]) / product(shape.batch, shape.k));
      }
    }
    file_keys(entry, shape, in.formats());
    if (const auto sections = entry.find("sections")) {
      for (const files::Node& node : sections->items(1, files::kMostUses))
        shape.sections.push_back(node.count(kExtent));
    }
    in.needs_arithmetic(shape.dtype);
    in.check([&] { check(in, shape); });
    in.op.attributes = shape;
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    Gemm shape = op.attributes.as<Gemm>();
    file_keys(out, shape, out.formats);
    if (!shape.sections.empty()) out.json["sections"] = shape.sections;
  }
};

}  // namespace

const OpType& type_of(const Gemm& /*shape*/) {
  static const GemmType type;
  return type;
}

void add_gemm(OpTypes& types) { types.push_back(&type_of(Gemm{})); }

}  // namespace tilesim
