// Makes work cold without a pause: each call has operands of its own, and the others push them out of L2.
// Every read then misses, and every written line goes back to memory while some call is being timed.
#pragma once

#include "host/shape.hpp"
#include "operators/step.hpp"

namespace tilesim::probe {

// The most calls that one graph makes.
inline constexpr int kMostCalls = 1024;

struct Rotation {
  std::vector<std::vector<Step>> sets;
  // The sets together are too small to push each other out, so L2 has to be emptied before each round.
  bool needs_flush = false;
};

// What one call reads or writes of the operands that rotate. A layer's activations do not, as in a model.
double rotating_bytes(const Shape& shape);

// As many sets of `set_bytes` as it takes, and as fit. Throws Skip if not even one does.
Rotation cold_rotation(const std::function<std::vector<Step>()>& make_set, double set_bytes,
                       int64_t l2_bytes);

}  // namespace tilesim::probe
