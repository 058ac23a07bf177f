// One operator on its own: its keys, and the graph that it builds from them.
#pragma once

#include <any>

#include "workloads/ops/interface/op_type.hpp"
#include "workloads/ops/interface/precision.hpp"

namespace tilesim {

struct OpKeys : AskedFormats {
  Mapping pins;
  std::any own;  // a struct of the operator's, in which 0 marks a size that was not given

  template <class Own>
  Own& as() {
    return own.has_value() ? std::any_cast<Own&>(own) : own.emplace<Own>();
  }
  void add_pins(Fields& fields);
};

// Building fills in the keys' defaults. It throws InputError for a missing key or a contradiction.
class SingleOperator {
 public:
  const OpType& type;
  OpKeys& keys;
  const Hardware& hardware;
  const System& system;
  const Stack& stack;
  std::vector<std::string>& notes;
  OpGraph graph{.segments = {Segment{}}};
  Count devices = 1;
  bool has_pattern = false;  // which no measurement backs

  // Throws InputError for a key that was not given.
  void require(std::initializer_list<std::pair<const char*, Count>> needed) const;
  // The formats of a linear layer, as asked or else the device's.
  Precision linear_formats();
  // The same for an operator with no products. Without `computes`, the device need not have the format.
  DType row_format(bool computes = true);

  Use activations(const char* name, Shape shape, DType dtype) {
    return graph.add_tensor(name, Role::activations, std::move(shape), dtype);
  }
  // Under the operator's own name, unless it is a step of the preparation.
  void add(Attributes attributes, Uses reads, Uses writes, std::string_view name = {});
};

}  // namespace tilesim
