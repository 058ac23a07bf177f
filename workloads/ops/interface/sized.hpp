// The interface, filled in for an operator whose attributes are a few whole numbers. Such an operator gives
// its keys, tensors and kernels, and all the rest follows. ops/conv1d is an example.
#pragma once

#include <optional>

#include "support/limits.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

using Sizes = std::array<Count, 10>;

struct SizedOp {
  const OpType* type = nullptr;
  Sizes sizes{};  // in the order of its keys
  DType dtype = DType::bf16;

  // For `const auto [rows, cols] = shape.first<2>()`.
  template <std::size_t N>
  std::array<Count, N> first() const {
    std::array<Count, N> some{};
    std::copy_n(sizes.begin(), N, some.begin());
    return some;
  }
};
inline const OpType& type_of(const SizedOp& shape) { return *shape.type; }

class SizedOperator : public OpType {
 public:
  // How a size goes with the work.
  enum class Axis { tokens, weights, sharded_weights };
  struct Key {
    const char* name;
    std::string_view meaning;
    Axis axis;
    Count fallback = 0;  // 0 if it must be given
    Bounds bounds = {1, limits::kExtent};
    std::size_t sharded_as = 0;             // the read with which a sharded size shrinks
    std::vector<std::string> choices = {};  // if it is a word, whose size is its place here, from 1

    static Key choice(const char* name, std::string_view meaning, std::vector<std::string> words) {
      return {name, meaning, Axis::weights, 1, {}, 0, std::move(words)};
    }
    Count size_of(std::string_view word) const;
    const std::string& word_of(Count size) const { return choices[static_cast<std::size_t>(size - 1)]; }
  };
  enum class Access { read, write, update };
  struct Argument {
    const char* name;
    Access access;
    Shape shape;
    Role role = Role::activations;
    std::optional<DType> dtype = std::nullopt;  // where it is not the operator's, as for indices
  };

  SizedOperator(std::string_view op, Component usual, std::vector<Key> keys);

  // Its tensors. The operator's reads and its writes each keep this order, and an update is in both. Throws
  // InputError for sizes that contradict each other.
  virtual std::vector<Argument> arguments(const SizedOp& shape) const = 0;
  static const SizedOp& sizes_of(const Operator& op) { return op.attributes.as<SizedOp>(); }

  Attributes shard(const Operator& whole, const Operator& part) const final;
  // Twice its own work, as for any product, after its inner values have been computed again.
  void differentiate(const Operator& op, Gradient& gradient) const override;
  void add_keys(Fields& fields, OpKeys& keys) const final;
  void build(SingleOperator& alone) const final;
  void read(files::OperatorReader& in) const override;
  void write(files::OperatorWriter& out, const Operator& op) const final;

 protected:
  bool multiplies = false;  // its dtype is that of matrix products, and may be narrower than a row operator's

 private:
  template <class Io>
  void file_keys(Io& io, SizedOp& shape, DType dtype) const;

  std::vector<Key> keys_;
};

}  // namespace tilesim
