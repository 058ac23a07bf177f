// The operators that stream over a model's parameters once a step.
#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/rows/chain.hpp"
#include "workloads/ops/training/training.hpp"

namespace tilesim {
namespace {

class OverParameters : public SizedOperator {
 public:
  explicit OverParameters(std::string_view op)
      : SizedOperator(op, Component::optimizer,
                      {{"parameters", "number of parameters", Axis::weights, 0, {1, 0x1p48}}}) {
    provenance = Provenance::measured;
  }

 protected:
  static Count parameters_of(const SizedOp& shape) { return shape.sizes[0]; }
  static Argument gradients_of(const SizedOp& shape) {
    return {"gradients", Access::read, {parameters_of(shape)}, Role::gradients};
  }
  static RowOp pass_of(const Operator& op, RowKind kind) {
    return {kind, 1, parameters_of(sizes_of(op)), sizes_of(op).dtype};
  }
};

class GradientNorm : public OverParameters {
 public:
  GradientNorm() : OverParameters("gradient_norm") {}

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    return {gradients_of(shape), {"norm", Access::write, {1}, Role::activations, DType::fp32}};
  }

  // A fused optimizer scales the gradients as it reads them.
  Expansion expand(const Operator& op, const Stack& stack, Caller /*caller*/) const override {
    Chain chain(op);
    chain.add("squares", pass_of(op, RowKind::relu), op.reads, op.writes);
    if (!stack.training.fused_optimizer) chain.add("scale", pass_of(op, RowKind::relu), op.reads, op.reads);
    return chain.take();
  }
};

class AdamW : public OverParameters {
 public:
  AdamW() : OverParameters("adamw") {}

  // The state is the master weights and the two moments.
  std::vector<Argument> arguments(const SizedOp& shape) const override {
    return {gradients_of(shape),
            {"weights", Access::write, {parameters_of(shape)}, Role::weights},
            {"state", Access::update, {3, parameters_of(shape)}, Role::optimizer, DType::fp32}};
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller /*caller*/) const override {
    Chain chain(op);
    RowOp pass = pass_of(op, RowKind::gelu);
    if (stack.training.fused_optimizer) {
      chain.add("adamw", pass, op.reads, op.writes);
      return chain.take();
    }
    // The decay, two kernels for each moment, the root with its epsilon, and the step: 80 bytes a parameter.
    pass.kind = RowKind::relu;
    pass.dtype = DType::fp32;
    const Use one{op.reads[1].tensor, kAccumulator * as_double(pass.cols)};
    for (const int operands : {1, 1, 2, 1, 2, 1, 1, 3})
      chain.add("term", pass, {{one.tensor, one.bytes * operands}}, {one});
    return chain.take();
  }
};

class Sgd : public OverParameters {
 public:
  Sgd() : OverParameters("sgd") {}

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    return {gradients_of(shape), {"weights", Access::update, {parameters_of(shape)}, Role::weights}};
  }

  Expansion expand(const Operator& op, const Stack& /*stack*/, Caller /*caller*/) const override {
    Chain chain(op);
    chain.add("sgd", pass_of(op, RowKind::relu), op.reads, op.writes);
    return chain.take();
  }
};

template <class Type>
SizedOp over(Count parameters, DType dtype) {
  static const Type type;
  return {&type, {parameters}, dtype};
}

}  // namespace

SizedOp gradient_norm(Count parameters, DType dtype) { return over<GradientNorm>(parameters, dtype); }
SizedOp adamw(Count parameters, DType dtype) { return over<AdamW>(parameters, dtype); }
SizedOp sgd(Count parameters, DType dtype) { return over<Sgd>(parameters, dtype); }

void add_training(OpTypes& types) {
  types.push_back(&loss_type());
  for (const auto make : {gradient_norm, adamw, sgd}) types.push_back(make(1, DType::bf16).type);
}

}  // namespace tilesim
