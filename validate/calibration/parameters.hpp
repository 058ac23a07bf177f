// The parameters that calibration moves, as one point in the unit cube.
#pragma once

#include <span>

#include "workloads/compile/result.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

// One device, and every stack that was measured on it.
struct Tunables {
  Device device;
  std::vector<Stack> stacks;
};

struct Parameter {
  std::string key;
  std::optional<std::size_t> stack;  // whose it is, if not the device's
  std::optional<Family> family;      // the only kernels that it can affect
  Bounds bounds;

  bool of_links() const { return !stack && key.starts_with("link."); }
};

// Which parameters may move: all, or those whose keys begin with one of these prefixes. After "stack:", a
// prefix leaves out the device's keys.
using Prefixes = std::vector<std::string>;

// Gives those parameters the values that they have in `source`.
void copy_parameters(Tunables source, Tunables& target, const Prefixes& prefixes);

// Each axis runs between a parameter's bounds on a logarithmic scale, so that equal steps matter about
// equally.
class ParameterSpace {
 public:
  // Throws InputError if a prefix matches nothing.
  explicit ParameterSpace(Tunables start, Prefixes prefixes = {});

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<double>& start() const { return start_point_; }
  Tunables at(std::span<const double> point) const;

 private:
  Tunables start_;
  Prefixes prefixes_;
  std::vector<Parameter> parameters_;
  std::vector<double> start_point_;
};

}  // namespace tilesim
