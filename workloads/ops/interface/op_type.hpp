// The one way to be an operator. Each folder beside this one implements it, and no other code asks which
// operator it has.
#pragma once

#include <cmath>
#include <optional>

#include "hw_models/kernel/metrics.hpp"
#include "hw_models/kernel/trials.hpp"
#include "workloads/graph/sharded_step.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

class Gradient;
struct LinearFormat;
class SingleOperator;
struct OpKeys;
namespace files {
class OperatorReader;
struct OperatorWriter;
}  // namespace files

// A model's own code may run an operator differently from a benchmark that calls it directly.
enum class Caller { model, benchmark };

// The operators that carry out another, one after the other, with temporaries between them.
struct Expansion {
  std::vector<Operator> stages;
  Bytes workspace;  // the most that its temporaries hold at once
};

// What an operator's kernels are chosen for.
struct Target {
  const Device& device;
  const Stack& stack;
  const Residency& residency;  // the caches, as its first kernel finds them
  const Mapping& pins;
  std::optional<Mapping>& tuned;           // of an operator that `tunes`: it searches only if this is empty
  std::vector<Alternative>* alternatives;  // takes the mappings that lost, unless it is null
};

// Where work lies that an operator might take into its own kernel.
enum class Side { before, after };

// What is known of an operator's kernels.
// A `recorded` one is not simulated at all: it keeps the time that a profiler saw.
enum class Provenance { measured, unmeasured, declared, recorded };

class OpType {
 public:
  OpType(std::string_view op, Component usual) : name(op), component(usual) {}
  virtual ~OpType() = default;

  std::string_view name;
  Component component;  // unless a model or a file says otherwise
  Provenance provenance = Provenance::measured;
  bool runs_alone = true;     // it is an op of `tilesim kernel` and of measurements
  bool communicates = false;  // it runs on the links, and has `communication` in place of `kernels`
  bool takes_pins = false;
  bool reads_stored = false;  // its products stream weights or a cache, so it can run where those lie
  bool tunes = false;         // its mapping comes from a search, which is kept while its operands' sizes stay
  bool ragged = false;        // its operands' sizes do not settle its kernels
  bool fetches =
      false;  // it only brings other devices' data, which a backward pass fetches again and does not keep
  std::vector<std::string_view> weight_keys;  // those of its keys that stay while a user's tokens vary

  // In a graph.

  // Matrix work alone: 2 for each multiply-add, with no padding and no masked scores.
  virtual Flops useful_flops(const Operator& /*op*/) const { return {}; }
  // Whether data chooses which part of this tensor it reads, so that the part is not known beforehand.
  virtual bool gathers(const Operator& /*op*/, const Use& /*read*/, const Tensor& /*tensor*/) const {
    return false;
  }
  // The format that it converts its first input to, if that is the same for all of it.
  virtual std::optional<DType> input_format(const Operator& /*op*/) const { return {}; }
  // What it would add to each element of a neighbour's kernel that took it in.
  virtual std::optional<RowKind> elementwise_work() const { return {}; }
  // Whether it is a norm with the residual add in its kernel, which an all-reduce might take in turn.
  virtual bool adds_and_normalises(const Operator& /*op*/) const { return false; }
  // Itself with that work in its kernel, if the stack has such a kernel.
  virtual std::optional<Attributes> fuse(const Operator& /*op*/, RowKind /*work*/, Side /*side*/,
                                         const Fusion& /*fusion*/) const {
    return {};
  }
  // Itself with its weights, which are its second read, in that format; nothing if it multiplies by none.
  virtual std::optional<Attributes> with_format(const Operator& /*op*/,
                                                const LinearFormat& /*format*/) const {
    return {};
  }
  // Adds the operators of its backward pass. Throws InputError if it has no gradient.
  virtual void differentiate(const Operator& /*op*/, Gradient& /*gradient*/) const {
    throw InputError(
        "'{}' has no gradient; a step can be trained if it has only operators that a model or a module can "
        "have",
        name);
  }
  // What it computes on one device of a tensor-parallel group. `part` is `whole` with that device's operands.
  virtual Attributes shard(const Operator& whole, const Operator& /*part*/) const { return whole.attributes; }
  // Spreads the operator at `position` over `layout.ep` devices, where `replicas` pool their tokens. It may
  // put others round itself, and returns its new position.
  virtual std::size_t distribute(OpGraph& /*graph*/, Segment& /*segment*/, std::size_t position,
                                 const Layout& /*layout*/, Count /*replicas*/) const {
    return position;
  }
  // The same where `layout.cp` devices each have a part of every sequence, and the graph is that of one part.
  virtual std::size_t share_context(OpGraph& /*graph*/, Segment& /*segment*/, std::size_t position,
                                    const Layout& /*layout*/) const {
    return position;
  }

  // On a device.

  virtual Expansion expand(const Operator& op, const Stack& /*stack*/, Caller /*caller*/) const {
    return {{op}};
  }
  // Where that depends on which of its kernels run.
  virtual Provenance provenance_of(const Operator& /*op*/, const Stack& /*stack*/) const {
    return provenance;
  }
  // Of one stage of an expansion, in the order of their launches.
  virtual Kernels kernels(const Operator& /*op*/, const Target& /*target*/) const { return {}; }
  virtual Communication communication(const Operator& /*op*/, const Device& /*device*/,
                                      const Stack& /*stack*/) const {
    return {};
  }

  // On its own, as `tilesim kernel` and a row of measurements give it.

  // All but the dtype and the conditions, which every operator takes.
  virtual void add_keys(Fields& /*fields*/, OpKeys& /*keys*/) const {}
  // Adds it with its tensors.
  virtual void build(SingleOperator& /*alone*/) const {}
  // The keys that would build it again, for each of its parts that can run alone.
  virtual std::vector<Settings> keys_of(const Operator& /*op*/) const { return {}; }
  // Whether a benchmark calls it as it calls the library's GEMMs.
  virtual bool timed_as_gemm(const Operator& /*op*/) const { return false; }

  // In a workload file.

  // Sets the operator's attributes from its entry, and checks them against its tensors.
  virtual void read(files::OperatorReader& in) const = 0;
  virtual void write(files::OperatorWriter& out, const Operator& op) const = 0;
};

using OpTypes = std::vector<const OpType*>;

inline Flops useful_flops(const Operator& op) { return op.recomputed ? Flops{} : op.type().useful_flops(op); }
inline Expansion expand(const Operator& op, const Stack& stack, Caller caller) {
  return op.type().expand(op, stack, caller);
}

// For `shard`: a size that shrinks as this operand did.
inline Count shrunk(Count size, const Use& whole, const Use& part) {
  return std::llround(as_double(size) * (part.bytes / whole.bytes));
}

// For `keys_of`.
inline Settings sizes_as_keys(std::initializer_list<std::pair<const char*, Count>> sizes, DType dtype) {
  Settings keys;
  for (const auto& [key, size] : sizes) keys.emplace_back(key, std::to_string(size));
  keys.emplace_back("dtype", name_of(dtype));
  return keys;
}

}  // namespace tilesim
