#include "workloads/passes/differentiate.hpp"

#include "workloads/graph/dataflow.hpp"
#include "workloads/ops/collective/collective.hpp"
#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/rows/rows.hpp"
#include "workloads/passes/sequence_parallel.hpp"

namespace tilesim {
namespace {

class Differentiator : public Gradient {
 public:
  Differentiator(const OpGraph& forward, const Stack& stack, const BackwardRules& rules)
      : forward_(forward),
        stack_(stack),
        rules_(rules),
        backward_{{forward.tensors}},
        written_(forward.tensors.size()) {
    for (const Segment& segment : forward.segments) {
      for (const Operator& op : segment.ops) {
        for (const Use& write : op.writes) written_[write.tensor] = true;
      }
    }
  }

  Backward run() && {
    for (std::size_t index = forward_.segments.size(); index-- > 0;) add_segment(forward_.segments[index]);
    return std::move(backward_);
  }

  const Stack& stack() const override { return stack_; }
  bool drops_scores() const override { return rules_.recompute == Recompute::selective; }
  const Tensor& tensor_of(const Use& use) const override { return forward_.tensors[use.tensor]; }

  Use from(const Use& output) override { return gradient_of(output); }
  bool flows_to(const Use& input) const override {
    return written_[input.tensor] && tensor_of(input).role != Role::weights;
  }

  Use to(const Use& input) override {
    const Use sum = gradient_of(input);
    if (!has_gradient(input)) return sum;
    return addends_.emplace_back(sum, temporary("addend", sum.bytes)).second;
  }

  void pass(const Use& output, const Use& input) override {
    if (has_gradient(input)) addends_.emplace_back(gradient_of(input), gradient_of(output));
  }

  Use input(const Use& read) override { return value_of(read, position_); }
  Use output(const Use& write) override { return value_of(write, position_ + 1); }

  Use kept(std::string_view name, Bytes bytes) override {
    needed_ = std::max(needed_, position_ + 1);
    return keep(name, bytes);
  }

  Use temporary(std::string_view name, Bytes bytes) override {
    return backward_.graph.add_tensor(name_with(name), Role::activations, {bytes.value}, DType::int8);
  }

  Operator& add(std::string_view part, Attributes attributes, Uses reads, Uses writes) override {
    return append(
        {name_with(part), op().component, std::move(attributes), std::move(reads), std::move(writes)});
  }

  void add_for(const Use& weights, std::string_view part, Attributes attributes, Uses reads) override {
    const Tensor& tensor = tensor_of(weights);
    const double elements = tensor.elements() * (weights.bytes / tensor.bytes);
    const auto [entry, added] = gradients_.try_emplace(weights.tensor);
    if (added)
      entry->second =
          backward_.graph
              .add_tensor(tensor.name + ".grad", Role::gradients, tensor.shape, rules_.gradient_dtype)
              .tensor;
    const Use sum{entry->second, element_size(rules_.gradient_dtype) * elements};
    const std::size_t before = trailing_;
    const std::size_t count = ops().size();
    if (rules_.accumulation == Accumulation::fused || !rules_.accumulates) {
      if (rules_.accumulates) reads.push_back(sum);
      add(part, std::move(attributes), std::move(reads), {sum});
    } else {
      const Use fresh = temporary(part, element_size(activation_type(tensor.dtype)) * elements);
      add(part, std::move(attributes), std::move(reads), {fresh});
      // Operands of two formats are read one element at a time.
      const RowKind kind = fresh.bytes == sum.bytes ? RowKind::relu : RowKind::add;
      add("accumulate", RowOp{kind, 1, to_count(elements), rules_.gradient_dtype}, {sum, fresh}, {sum});
    }
    trailing_ = before + (ops().size() - count);
  }

  void owe_sum() override { owes_sum_ = rules_.layout.tp > 1 && !rules_.layout.sequence_parallel; }

 private:
  const Operator& op() const { return segment_->ops[position_]; }
  std::vector<Operator>& ops() { return backward_.graph.segments.back().ops; }
  std::string name_with(std::string_view part) const { return fmt::format("{}.{}", op().name, part); }

  // A collective goes ahead of the weights' gradients that came just before it, so that they can hide it.
  Operator& append(Operator added) {
    if (added.type().communicates)
      return *ops().insert(ops().end() - static_cast<std::ptrdiff_t>(std::exchange(trailing_, 0)),
                           std::move(added));
    trailing_ = 0;
    return ops().emplace_back(std::move(added));
  }

  Use gradient_of(const Use& use) {
    const Tensor& tensor = tensor_of(use);
    const auto [entry, added] = gradients_.try_emplace(use.tensor);
    if (added)
      entry->second = backward_.graph
                          .add_tensor(tensor.name + ".grad", Role::activations, tensor.shape,
                                      activation_type(tensor.dtype))
                          .tensor;
    const double wider = backward_.graph.tensors[entry->second].bytes / tensor.bytes;
    return {entry->second, use.bytes * wider, use.offset * wider};
  }

  // Whether a later reader has sent one back. From now on, one has.
  bool has_gradient(const Use& input) {
    Uses& parts = with_gradient_[input.tensor];
    const bool had = std::ranges::any_of(parts, [&](const Use& part) { return overlap(part, input); });
    parts.push_back(input);
    return had;
  }

  Use keep(std::string_view name, Bytes bytes) {
    if (recomputes_) return temporary(name, bytes);
    backward_.saved += bytes * segment_->repeats;
    return backward_.graph.add_tensor(name_with(name), Role::saved, {bytes.value}, DType::int8);
  }

  // As it was before the operator at `end` ran. A value that several operators need is kept once.
  Use value_of(const Use& use, std::size_t end) {
    std::size_t version = end;
    const auto writes_it = [&](const Use& write) { return write.tensor == use.tensor; };
    while (version > 0 && std::ranges::none_of(segment_->ops[version - 1].writes, writes_it)) --version;
    needed_ = std::max(needed_, version);
    const auto known = values_.find({use.tensor, version});
    if (known == values_.end() && version > 0 && segment_->ops[version - 1].type().fetches) {
      Operator again = segment_->ops[version - 1];
      again.name += ".again";
      again.reads = {value_of(again.reads.front(), version - 1)};
      again.writes = {temporary("fetched", again.writes.front().bytes)};
      values_[{use.tensor, version}] = {again.writes.front().tensor, {use}};
      trailing_ = 0;
      return {append(std::move(again)).writes.front().tensor, use.bytes};
    }
    Value& value = values_[{use.tensor, version}];
    if (known == values_.end()) value.tensor = keep("value", {}).tensor;
    if (std::ranges::none_of(value.parts, [&](const Use& part) { return overlap(part, use); })) {
      const Bytes more = std::min(use.bytes, tensor_of(use).bytes);
      Tensor& copy = backward_.graph.tensors[value.tensor];
      copy.bytes += more;
      if (copy.role == Role::saved) backward_.saved += more * segment_->repeats;
      value.parts.push_back(use);
    }
    return {value.tensor, use.bytes};
  }

  static bool is_layer(const Segment& segment) {
    return std::ranges::any_of(segment.ops, [](const Operator& op) {
      return op.component == Component::attention || op.component == Component::ffn;
    });
  }

  // A layer starts again from its input, which is all that it keeps.
  void recompute(const Segment& segment) {
    backward_.saved += segment.ops.front().reads.front().bytes * segment.repeats;
    for (Operator again : segment.ops) {
      again.name += ".again";
      again.recomputed = true;
      append(std::move(again));
    }
  }

  void pay_sum() {
    const Use errors = gradient_of(op().writes.front());
    append(
        {name_with("all_reduce"),
         Component::network,
         Collective{CollectiveKind::all_reduce, errors.bytes, rules_.layout.tp, 1, rules_.layout.devices()},
         {errors},
         {errors}});
    owes_sum_ = false;
  }

  void add_segment(const Segment& segment) {
    segment_ = &segment;
    backward_.graph.segments.push_back({{}, segment.repeats});
    values_.clear();
    trailing_ = needed_ = 0;
    recomputes_ = rules_.recompute == Recompute::full && is_layer(segment);
    if (recomputes_) recompute(segment);
    for (position_ = segment.ops.size(); position_-- > 0;) {
      if (owes_sum_ && is_on_stream(forward_, op())) pay_sum();
      // Before it ran, its outputs held other values.
      for (const Use& write : op().writes) {
        Uses& parts = with_gradient_[write.tensor];
        parts.erase(
            std::remove_if(parts.begin(), parts.end(), [&](const Use& part) { return overlap(part, write); }),
            parts.end());
      }
      at_place(op().name, [&] { op().type().differentiate(op(), *this); });
      for (const auto& [sum, addend] : std::exchange(addends_, {})) {
        const DType dtype = backward_.graph.tensors[sum.tensor].dtype;
        add("join", RowOp{RowKind::relu, 1, to_count(sum.bytes / element_size(dtype)), dtype}, {sum, addend},
            {sum});
      }
    }
    if (recomputes_ && !stack_.training.recomputes_all)
      ops().erase(ops().begin() + static_cast<std::ptrdiff_t>(needed_),
                  ops().begin() + std::ssize(segment.ops));
  }

  struct Value {
    TensorId tensor = 0;
    Uses parts;
  };

  const OpGraph& forward_;
  const Stack& stack_;
  const BackwardRules& rules_;
  Backward backward_;
  std::vector<bool> written_;
  std::map<TensorId, TensorId> gradients_;
  std::map<TensorId, Uses> with_gradient_;
  bool owes_sum_ = false;

  const Segment* segment_ = nullptr;
  bool recomputes_ = false;
  std::map<std::pair<TensorId, std::size_t>, Value>
      values_;  // by tensor, and the place after its last writer
  std::size_t position_ = 0;
  std::size_t needed_ = 0;  // operators at the start of the segment, whose values the backward pass reads
  std::vector<std::pair<Use, Use>> addends_;
  std::size_t trailing_ = 0;  // operators at the end that only weights' gradients need
};

}  // namespace

Backward differentiate(const OpGraph& forward, const Stack& stack, const BackwardRules& rules) {
  return Differentiator(forward, stack, rules).run();
}

}  // namespace tilesim
