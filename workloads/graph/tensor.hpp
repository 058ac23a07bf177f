// A tensor's shape, format and role. Every size in a graph follows from these.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "support/dtype.hpp"
#include "support/small_vector.hpp"

namespace tilesim {

using TensorId = std::uint32_t;

// What a forward pass has `saved` for its backward one is activations, of which each repeat has its own.
enum class Role { weights, kv_cache, activations, gradients, optimizer, saved };
constexpr auto names_of(Role /*unused*/) {
  return names("weights", "kv_cache", "activations", "gradients", "optimizer", "saved");
}

// The devices that a dimension is divided among: none, a tensor-parallel group, or those that share an
// expert.
enum class Split { none, tensor, expert };

// The length of one dimension. It may join two sections that are divided differently, as the heads of Q and
// those of K and V are.
struct Dim {
  // `units` things that are each `width` wide, and are never cut.
  struct Section {
    double units = 0;
    double width = 1;
    Split split = Split::none;
    double length() const { return units * width; }
  };
  std::array<Section, 2> sections{};

  Dim(double length) : sections{{{length}}} {}
  Dim(Count length) : Dim(as_double(length)) {}
  Dim(int length) : Dim(as_double(length)) {}
  Dim(Count units, Count width, Split split) : sections{{{as_double(units), as_double(width), split}}} {}

  double length() const { return sections[0].length() + sections[1].length(); }
  Count count() const { return static_cast<Count>(length()); }
  bool is_split() const { return sections[0].split != Split::none || sections[1].split != Split::none; }

  // Of two dimensions that have one section each.
  friend Dim operator+(Dim first, const Dim& second) {
    first.sections[1] = second.sections[0];
    return first;
  }
  friend Dim operator*(Count factor, Dim dim) {
    for (Section& section : dim.sections) section.width *= as_double(factor);
    return dim;
  }
};

// At most one of its dimensions is split.
using Shape = SmallVector<Dim, 2>;

inline double elements_in(const Shape& shape) {
  double all = 1;
  for (const Dim& dim : shape) all *= dim.length();
  return all;
}

// A share of a tensor lives in a backing level, or is pinned in a cache.
struct Home {
  std::string level;
  double share = 1;
};

struct Tensor {
  // `element` is the size of one value with its share of any scales, where that is more than the dtype's.
  Tensor(std::string called, Role held_as, Shape dims, DType format, Bytes element = {})
      : name(std::move(called)),
        role(held_as),
        shape(std::move(dims)),
        dtype(format),
        bytes((element ? element : element_size(format)) * elements()) {}

  std::string name;
  Role role;
  Shape shape;
  DType dtype;
  Bytes bytes;
  std::vector<Home> homes;

  double elements() const { return elements_in(shape); }
  void reshape(Shape dims) {
    const Bytes element = bytes / elements();
    shape = std::move(dims);
    bytes = element * elements();
  }
};

// The part of a tensor that an operator reads or writes, counting each byte once.
struct Use {
  TensorId tensor = 0;
  Bytes bytes;
  Bytes offset = {};  // tells apart the parts of one tensor, such as Q, K and V
};

using Uses = SmallVector<Use, 3>;

}  // namespace tilesim
