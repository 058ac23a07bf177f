// Operators and the tensors between them. Capacity, traffic and time all come from these tensors.
#pragma once

#include <memory>
#include <stdexcept>
#include <typeinfo>

#include "workloads/graph/tensor.hpp"

namespace tilesim {

enum class Component { embedding, attention, ffn, norm, head, network, bubble, optimizer };
constexpr auto names_of(Component /*unused*/) {
  return names("embedding", "attention", "ffn", "norm", "head", "network", "bubble", "optimizer");
}

class OpType;

// What an operator computes: a struct of its own folder's, for which that folder defines `type_of`.
class Attributes {
 public:
  Attributes() = default;
  template <class Value>
  requires requires(const Value& value) { type_of(value); }
  Attributes(Value value)
      : type_(&type_of(value)), held_(&typeid(Value)), value_(std::make_shared<Value>(std::move(value))) {}

  const OpType& type() const { return *type_; }

  // For the operator's own folder. All other code goes through `type`.
  template <class Value>
  const Value& as() const {
    if (*held_ != typeid(Value)) throw std::logic_error("an operator was taken for another");
    return *static_cast<const Value*>(value_.get());
  }

 private:
  const OpType* type_ = nullptr;
  const std::type_info* held_ = nullptr;
  std::shared_ptr<const void> value_;
};

// What an operator's output is on one of several devices that share its weights, where the next needs it
// whole.
enum class Output { whole, partial_sum, columns };
constexpr auto names_of(Output /*unused*/) { return names("whole", "partial_sum", "columns"); }

struct Operator {
  std::string name;
  Component component = Component::ffn;
  Attributes attributes;
  Uses reads;
  Uses writes;
  Output output = Output::whole;
  Count stream = 0;         // operators on different streams wait only for each other's tensors
  bool recomputed = false;  // it runs a second time, so its work is not useful

  const OpType& type() const { return attributes.type(); }
};

// Operators that run in order, `repeats` times over: all the layers of one kind. Each repeat has its own
// copy of the weights and KV cache that it names, and uses the same buffers for its activations.
struct Segment {
  std::vector<Operator> ops;
  double repeats = 1;
};

struct OpGraph {
  std::vector<Tensor> tensors;
  std::vector<Segment> segments;
  Count sampled = 0;  // sequences that the engine samples and schedules anew when the graph ends
  Count copies = 1;   // halves of a batch that each run the whole graph, taking turns

  // Returns a use of the whole of it.
  Use add_tensor(std::string name, Role role, Shape shape, DType dtype, Bytes element = {}) {
    const Bytes bytes = tensors.emplace_back(std::move(name), role, std::move(shape), dtype, element).bytes;
    return {static_cast<TensorId>(tensors.size() - 1), bytes};
  }
};

// The least that an operator can move: each byte of its operands once.
inline Bytes compulsory_bytes(const Operator& op) {
  Bytes total;
  for (const Use& use : op.reads) total += use.bytes;
  for (const Use& use : op.writes) total += use.bytes;
  return total;
}

}  // namespace tilesim
