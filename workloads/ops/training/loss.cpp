// Cross-entropy over a device's share of the vocabulary.
#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/rows/chain.hpp"
#include "workloads/ops/training/training.hpp"

namespace tilesim {
namespace {

class CrossEntropy : public SizedOperator {
 public:
  CrossEntropy()
      : SizedOperator("cross_entropy", Component::head,
                      {{"rows", "number of tokens", Axis::tokens},
                       {"cols", "size of the vocabulary", Axis::sharded_weights}}) {
    provenance = Provenance::measured;
  }

  // A row's largest logit, its sum of exponentials, and its target's logit.
  std::vector<Argument> arguments(const SizedOp& shape) const override {
    const auto [rows, cols] = shape.first<2>();
    return {{"logits", Access::read, {rows, cols}},
            {"losses", Access::write, {rows, 3}, Role::activations, DType::fp32}};
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller /*caller*/) const override {
    const SizedOp& shape = sizes_of(op);
    const auto [rows, cols] = shape.first<2>();
    const double elements = product(rows, cols);
    Chain chain(op);
    if (stack.training.loss == LossKernels::spelled_out) {
      const Use wide = chain.map("widen", RowKind::copy, elements, DType::fp32, op.reads);
      for (const RowKind kind :
           {RowKind::add, RowKind::gelu, RowKind::add}) {  // less the largest, exp, over the sum
        if (kind == RowKind::add)
          chain.add("reduce", RowOp{RowKind::relu, rows, cols, DType::fp32}, {wide}, op.writes);
        chain.add("term", RowOp{kind, rows, cols, DType::fp32}, {wide}, {wide});
      }
      return chain.take();
    }
    Uses writes = op.writes;
    if (stack.training.loss == LossKernels::library)
      writes.insert(writes.begin(), chain.temporary(op.reads[0].bytes));
    chain.add("softmax",
              RowOp{stack.training.loss == LossKernels::fused ? RowKind::gelu : RowKind::softmax, rows, cols,
                    shape.dtype},
              op.reads, writes);
    return chain.take();
  }

  void differentiate(const Operator& op, Gradient& gradient) const override {
    const SizedOp& shape = sizes_of(op);
    const auto [rows, cols] = shape.first<2>();
    const Use& logits = op.reads[0];
    const auto pass = [&, height = rows, width = cols](RowKind kind, DType dtype, Uses reads,
                                                       const Use& write) {
      gradient.add("grad", RowOp{kind, height, width, dtype}, std::move(reads), {write});
    };
    const LossKernels kernels = gradient.stack().training.loss;
    if (kernels == LossKernels::fused)
      return pass(RowKind::gelu, shape.dtype, {gradient.input(logits)}, gradient.to(logits));
    if (kernels == LossKernels::library) {
      const Use chosen = gradient.temporary("chosen", logits.bytes);
      pass(RowKind::relu, shape.dtype, {gradient.from(op.writes[0])}, chosen);
      return pass(RowKind::softmax, shape.dtype, {chosen, gradient.kept("logarithms", logits.bytes)},
                  gradient.to(logits));
    }
    const Use probabilities = gradient.kept("probabilities", kAccumulator * product(rows, cols));
    pass(RowKind::add, DType::fp32, {probabilities}, probabilities);
    pass(RowKind::copy, DType::fp32, {probabilities}, gradient.to(logits));
  }
};

}  // namespace

const OpType& loss_type() {
  static const CrossEntropy type;
  return type;
}

SizedOp cross_entropy(Count rows, Count cols, DType dtype) { return {&loss_type(), {rows, cols}, dtype}; }

}  // namespace tilesim
