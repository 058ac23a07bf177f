// What an operator is given to add the operators of its backward pass.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

// Every Use that it takes is one of the forward operator's reads or writes.
class Gradient {
 public:
  virtual ~Gradient() = default;

  virtual const Stack& stack() const = 0;
  // Whether attention's scores are computed again, and not kept.
  virtual bool drops_scores() const = 0;
  virtual const Tensor& tensor_of(const Use& use) const = 0;

  // The gradient that has come back to an output.
  virtual Use from(const Use& output) = 0;
  // Whether an input needs one. A weight or the graph's own input does not.
  virtual bool flows_to(const Use& input) const = 0;
  // Where to write it. If the input has other readers, their gradients are added up afterwards.
  virtual Use to(const Use& input) = 0;
  // The input's gradient is the output's, as it is.
  virtual void pass(const Use& output, const Use& input) = 0;

  // A value of the forward pass, which is therefore kept, or else computed again.
  virtual Use input(const Use& read) = 0;
  virtual Use output(const Use& write) = 0;
  // The same of a value that the operator's own kernels had between them.
  virtual Use kept(std::string_view name, Bytes bytes) = 0;
  virtual Use temporary(std::string_view name, Bytes bytes) = 0;

  // Its name is the forward operator's, with this part after a dot.
  virtual Operator& add(std::string_view part, Attributes attributes, Uses reads, Uses writes) = 0;
  // The same for the gradient of some weights, which is summed over the micro-batches.
  virtual void add_for(const Use& weights, std::string_view part, Attributes attributes, Uses reads) = 0;

  // The forward operator summed over a tensor-parallel group, so the gradient of its branch's input must be
  // too.
  virtual void owe_sum() = 0;
};

}  // namespace tilesim
