#include "workloads/ops/rows/row_gradient.hpp"

#include "hw_models/kernel/kernel.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {
namespace {

class RowGradient {
 public:
  RowGradient(const Operator& op, Gradient& gradient)
      : op_(op),
        shape_(op.attributes.as<RowOp>()),
        gradient_(gradient),
        elements_(product(shape_.rows, shape_.cols)) {
    for (const Use& read : op.reads)
      (gradient.tensor_of(read).role == Role::weights ? weights_ : inputs_).push_back(read);
  }

  void add() {
    const auto sums = [](RowKind kind) { return kind == RowKind::add; };
    if (op_.writes.empty()) return;
    if (traits_of(shape_.kind).norm) return of_norm();
    if (sums(shape_.kind) && std::ranges::all_of(shape_.fused, sums)) return of_sum();
    if (shape_.kind == RowKind::silu_mul && gradient_.stack().gates_in_steps()) return of_gate_in_steps();
    of_map();
  }

 private:
  bool is_spelled_out() const {
    return shape_.spelled_out && gradient_.stack().spells_out && shape_.fused.empty();
  }

  // Autograd's kernels for a formula. Each has one or two whole operands, and a whole result. One
  // broadcasts, and so is not vectorised.
  void add_terms(int unary, int binary, DType dtype) {
    const Bytes bytes = element_size(dtype) * elements_;
    const std::array buffers{gradient_.temporary("term", bytes), gradient_.temporary("term", bytes),
                             gradient_.temporary("term", bytes)};
    for (int term = 0; term < unary + binary; ++term) {
      const auto buffer = [&](int ahead) {
        return buffers[static_cast<std::size_t>(term + ahead) % buffers.size()];
      };
      gradient_.add("grad", RowOp{term == 0 ? RowKind::add : RowKind::relu, 1, to_count(elements_), dtype},
                    term < unary ? Uses{buffer(0)} : Uses{buffer(0), buffer(2)}, {buffer(1)});
    }
  }

  // Each weight's gradient is a sum down the columns, in a pass of its own.
  void of_weights(const Uses& reads) {
    for (const Use& weights : weights_)
      gradient_.add_for(weights, "wgrad", RowOp{RowKind::relu, shape_.rows, shape_.cols, shape_.dtype},
                        reads);
  }

  // A branch's output is dropped out in the kernel that adds it to the stream.
  void pass_to_addend(const Use& sum, const Use& addend) {
    if (!gradient_.stack().training.dropout || op_.component != Component::norm)
      return gradient_.pass(sum, addend);
    gradient_.add("dropout_grad", RowOp{RowKind::relu, shape_.rows, shape_.cols, shape_.dtype},
                  {gradient_.from(sum), gradient_.kept("mask", Bytes{elements_})}, {gradient_.to(addend)});
  }

  void of_sum() {
    const Use& sum = op_.writes.front();
    for (const Use& input : inputs_) {
      if (!gradient_.flows_to(input)) continue;
      if (input.bytes < sum.bytes * 0.99) {
        gradient_.add("grad", RowOp{RowKind::relu, shape_.rows, shape_.cols, shape_.dtype},
                      {gradient_.from(sum)}, {gradient_.to(input)});
      } else if (&input == inputs_.data()) {
        gradient_.pass(sum, input);
      } else {
        pass_to_addend(sum, input);
      }
    }
    of_weights({gradient_.from(sum)});
  }

  // With the residual add in its kernel, it keeps the sum, and adds what came back along the stream.
  void of_norm() {
    const bool adds = std::ranges::count(shape_.fused, RowKind::add) > 0;
    const bool stores_sum = adds && op_.writes.size() > 1;
    const Use errors = gradient_.from(op_.writes.front());
    const Use value = stores_sum ? gradient_.output(op_.writes[1]) : gradient_.input(inputs_.front());
    Uses reads{errors, value};
    if (stores_sum) reads.push_back(gradient_.from(op_.writes[1]));
    if (is_spelled_out()) {
      gradient_.kept("wide", 2 * value.bytes);
      add_terms(2, 2, shape_.dtype);
      add_terms(5, 3, DType::fp32);
      gradient_.to(inputs_.front());
      return of_weights({errors});
    }
    gradient_.add("grad", RowOp{shape_.kind, shape_.rows, shape_.cols, shape_.dtype, {RowKind::add}}, reads,
                  {gradient_.to(inputs_.front())});
    if (adds && inputs_.size() > 1) pass_to_addend(inputs_.front(), inputs_[1]);
    of_weights({errors, value});
  }

  // The product's two gradients, and then the activation's.
  void of_gate_in_steps() {
    const Use errors = gradient_.from(op_.writes.front());
    const Bytes half = op_.writes.front().bytes;
    const auto half_of = [&](Use use) { return Use{use.tensor, half}; };
    const RowOp term{RowKind::relu, shape_.rows, shape_.cols, shape_.dtype};
    const Use gate = half_of(gradient_.input(inputs_.front()));
    const Use raised = half_of(gradient_.input(inputs_.back()));
    const Use for_gate = half_of(gradient_.to(inputs_.front()));
    const Use for_raised = inputs_.size() > 1 ? half_of(gradient_.to(inputs_.back())) : for_gate;
    const Use activated = gradient_.temporary("activated", half);
    gradient_.add("grad", term, {errors, raised}, {activated});
    gradient_.add("grad", term, {errors, gradient_.kept("activated", half)}, {for_raised});
    gradient_.add("grad", RowOp{RowKind::gelu, shape_.rows, shape_.cols, shape_.dtype}, {activated, gate},
                  {for_gate});
    if (inputs_.size() == 1 && gradient_.stack().training.backward.concatenates) {
      const Use both{for_gate.tensor, 2 * half};
      gradient_.add("grad", RowOp{RowKind::copy, shape_.rows, 2 * shape_.cols, shape_.dtype}, {both}, {both});
    }
  }

  // What only moves or rotates its input needs none of it again. A softmax needs its output, and the rest
  // their inputs.
  void of_map() {
    const RowForm form = traits_of(shape_.kind).form;
    const bool linear = form == RowForm::raw || form == RowForm::in_place || form == RowForm::irregular;
    Uses reads;
    for (const Use& write : op_.writes) reads.push_back(gradient_.from(write));
    if (shape_.kind == RowKind::softmax) reads.push_back(gradient_.output(op_.writes.front()));
    Uses writes;
    for (const Use& input : inputs_) {
      if (!linear && shape_.kind != RowKind::softmax) reads.push_back(gradient_.input(input));
      if (gradient_.flows_to(input)) writes.push_back(gradient_.to(input));
    }
    if (!writes.empty()) gradient_.add("grad", op_.attributes, reads, writes);
    if (is_spelled_out())
      add_terms(shape_.kind == RowKind::rope ? 1 : 3, shape_.kind == RowKind::rope ? 2 : 3, shape_.dtype);
    of_weights(reads);
  }

  const Operator& op_;
  const RowOp& shape_;
  Gradient& gradient_;
  double elements_;
  Uses inputs_;
  Uses weights_;
};

}  // namespace

void differentiate_rows(const Operator& op, Gradient& gradient) { RowGradient(op, gradient).add(); }

}  // namespace tilesim
