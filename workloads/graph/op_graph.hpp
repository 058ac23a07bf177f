// Operators and the tensors between them, as plain data. Capacity, traffic and time all come from these
// tensors.
#pragma once

#include <string>
#include <vector>

#include "hw_models/residency.hpp"
#include "workloads/graph/operators.hpp"
#include "workloads/graph/placement.hpp"

namespace tilesim {

enum class Component { embedding, attention, ffn, norm, head, network, bubble };
constexpr auto names_of(Component /*unused*/) {
  return names("embedding", "attention", "ffn", "norm", "head", "network", "bubble");
}

struct Tensor {
  std::string name;
  Role role = Role::activations;
  double elements = 0;
  Bytes bytes;
  std::vector<Home> homes = {};
};

// How much of a tensor an operator reads or writes, counting each byte once.
struct Use {
  TensorId tensor = 0;
  Bytes bytes;
  Bytes offset = {};  // tells apart the parts of one tensor, such as Q, K and V
};

// What an operator's output is on one of several devices that share its weights.
enum class Output { whole, partial_sum, columns };

struct Operator {
  std::string name;
  Component component = Component::ffn;
  Shape shape;
  std::vector<Use> reads;
  std::vector<Use> writes;
  Output output = Output::whole;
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
  Use add_tensor(std::string name, Role role, double elements, Bytes element) {
    tensors.push_back({std::move(name), role, elements, element * elements});
    return {static_cast<TensorId>(tensors.size() - 1), tensors.back().bytes};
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
