#include "workloads/ops/rows/rows.hpp"

#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/ops/rows/row_gradient.hpp"
#include "workloads/ops/rows/row_kernel.hpp"
#include "workloads/ops/rows/spelled_out.hpp"

namespace tilesim {
namespace {

using files::kExtent;
using files::kLong;
using files::kSlack;

template <class Io>
void file_keys(Io& io, RowOp& shape, files::Formats formats) {
  io.need("rows", shape.rows, kLong);
  io.need("cols", shape.cols, {1, 0x1p51});
  io.may("dtype", shape.dtype, formats.first);
  io.may("fused", shape.fused, {});
  io.may("spelled_out", shape.spelled_out, false);
}

void check(const files::OperatorReader& in, const RowOp& shape) {
  if (in.op.reads.empty()) throw InputError("reads nothing");
  if (in.op.writes.empty() && shape.kind != RowKind::read) throw InputError("writes nothing");
  const double elements = product(shape.rows, shape.cols);
  const RowForm form = traits_of(shape.kind).form;
  if ((form == RowForm::map || form == RowForm::gated || form == RowForm::binary) && shape.fused.empty()) {
    const bool gated = form == RowForm::gated && in.op.reads.size() == 1;
    in.expect(in.op.reads[0], elements * (gated ? 2 : 1), gated ? "2 x rows x cols" : "rows x cols");
    in.expect(in.op.writes[0], elements, "rows x cols");
    return;
  }
  // The others gather, scatter or do several things at once, so their operands only bound them.
  double all = 0;
  for (const auto* uses : {&in.op.reads, &in.op.writes}) {
    for (const Use& use : *uses) all += in.tensors.elements_of(use);
  }
  if (elements > all * kSlack)
    throw InputError("rows x cols is {}, and its tensors have only {} elements", elements, all);
}

struct RowKeys {
  Count rows = 0, cols = 0, bytes = 0;
};

class RowType : public OpType {
 public:
  explicit RowType(RowKind kind)
      : OpType(name_of(kind), traits_of(kind).norm ? Component::norm : Component::ffn),
        kind_(kind),
        form_(traits_of(kind).form) {
    runs_alone = traits_of(kind).alone;
    if (kind > kLastMeasuredRow) provenance = Provenance::unmeasured;
    weight_keys = {"cols", "bytes"};
  }

  // A part of a table is the rows that its tokens look up.
  bool gathers(const Operator& /*op*/, const Use& read, const Tensor& tensor) const override {
    return tensor.role == Role::weights && read.bytes < tensor.bytes;
  }

  std::optional<RowKind> elementwise_work() const override { return kind_; }

  bool adds_and_normalises(const Operator& op) const override {
    return kind_ == RowKind::rmsnorm && std::ranges::count(op.attributes.as<RowOp>().fused, RowKind::add) > 0;
  }

  std::optional<Attributes> fuse(const Operator& op, RowKind work, Side side,
                                 const Fusion& fusion) const override {
    const bool norm = traits_of(kind_).norm;
    const auto pointwise = [](RowKind kind) {
      return kind == RowKind::add || kind == RowKind::relu || kind == RowKind::gelu;
    };
    const bool chained = fusion.chains && side == Side::after && pointwise(kind_) && pointwise(work);
    const bool merges =
        side == Side::before ? work == RowKind::add && norm && fusion.residual_norm
        : work == RowKind::kv_write
            ? kind_ == RowKind::rope && fusion.rope_kv_write
            : work == RowKind::quantize && (norm || kind_ == RowKind::silu_mul) && fusion.quantize;
    if (!merges && !chained) return {};
    RowOp shape = op.attributes.as<RowOp>();
    shape.fused.push_back(work);
    return shape;
  }

  void differentiate(const Operator& op, Gradient& gradient) const override {
    differentiate_rows(op, gradient);
  }

  // A norm needs its rows whole, so it is left fewer of them.
  Attributes shard(const Operator& whole, const Operator& part) const override {
    const auto written = [](const Operator& op) {
      Use all;
      for (const Use& use : op.writes) all.bytes += use.bytes;
      return all;
    };
    RowOp shape = whole.attributes.as<RowOp>();
    Count& size = traits_of(kind_).norm ? shape.rows : shape.cols;
    size = std::max<Count>(1, shrunk(size, written(whole), written(part)));
    return shape;
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller caller) const override {
    const auto& shape = op.attributes.as<RowOp>();
    const bool in_steps = kind_ == RowKind::silu_mul
                              ? stack.gates_in_steps()
                              : stack.spells_out && shape.spelled_out && caller == Caller::model;
    return in_steps && shape.fused.empty() ? spell_out(op) : Expansion{{op}};
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    return {choose_rows(op, target.stack, target.residency, target.device)};
  }

  void add_keys(Fields& fields, OpKeys& keys) const override {
    auto& own = keys.as<RowKeys>();
    if (form_ == RowForm::raw)
      return fields.add("bytes", own.bytes, {1, 0x1p50}, "bytes moved, counting both reads and writes");
    fields.add("rows", own.rows, kExtent, "number of rows, usually tokens");
    fields.add("cols", own.cols, kExtent, "width of an output row");
  }

  void build(SingleOperator& alone) const override {
    const auto& keys = alone.keys.as<RowKeys>();
    RowOp shape{kind_, keys.rows, keys.cols, alone.row_format(form_ != RowForm::raw)};
    if (form_ == RowForm::raw) {
      alone.require({{"bytes", keys.bytes}});
      shape.rows = 1;
      shape.cols = ceil_div(keys.bytes * 8, bits_of(shape.dtype) * (kind_ == RowKind::copy ? 2 : 1));
    } else {
      alone.require({{"rows", keys.rows}, {"cols", keys.cols}});
    }
    const auto rows = [&](const char* tensor, Count each = 1) {
      return alone.activations(tensor, {shape.rows, each * shape.cols}, shape.dtype);
    };
    Uses reads{rows("input", form_ == RowForm::gated ? 2 : 1)};
    if (form_ == RowForm::binary) reads.push_back(rows("addend"));
    Uses writes;
    if (kind_ == RowKind::read) {
      alone.graph.segments.back().repeats = 1 / read_passes(reads.front().bytes);
    } else {
      writes.push_back(form_ == RowForm::in_place ? reads.front() : rows("output"));
    }
    alone.add(shape, reads, writes);
  }

  std::vector<Settings> keys_of(const Operator& op) const override {
    const auto& shape = op.attributes.as<RowOp>();
    return {sizes_as_keys({{"rows", shape.rows}, {"cols", shape.cols}}, shape.dtype)};
  }

  void read(files::OperatorReader& in) const override {
    files::Entry& entry = in.entry;
    RowOp shape{kind_};
    const bool raw = form_ == RowForm::raw;
    if (const Uses& uses = in.op.writes.empty() ? in.op.reads : in.op.writes; !uses.empty()) {
      const double width = in.tensors.details(uses[0].tensor).width;
      entry.may("cols", shape.cols,
                files::implied(width == 0 && raw ? in.tensors.elements_of(uses[0]) : width), {1, 0x1p51});
      if (shape.cols > 0)
        shape.rows = files::implied(in.tensors.elements_of(uses[0]) / as_double(shape.cols));
    }
    file_keys(entry, shape, in.formats());
    if (!raw) in.needs_row_arithmetic(shape.dtype);
    in.check([&] { check(in, shape); });
    in.op.attributes = shape;
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    RowOp shape = op.attributes.as<RowOp>();
    file_keys(out, shape, out.formats);
  }

 private:
  RowKind kind_;
  RowForm form_;
};

}  // namespace

const OpType& type_of(const RowOp& shape) {
  static const auto kinds = all_values<RowKind>();
  static const std::vector<RowType> types(kinds.begin(), kinds.end());
  return types[index_of(shape.kind)];
}

void add_rows(OpTypes& types) {
  for (const RowKind kind : all_values<RowKind>()) {
    // ops/sparse and ops/collective answer to these names.
    if (kind != RowKind::top_k && kind != RowKind::combine) types.push_back(&type_of(RowOp{kind}));
  }
}

}  // namespace tilesim
