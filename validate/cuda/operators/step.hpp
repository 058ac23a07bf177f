// One operator with its operands: how to launch it, and what a plain reference says it should write.
#pragma once

#include <functional>
#include <string>

#include "operators/tensor.hpp"

namespace tilesim::probe {

using Indices = std::vector<int64_t>;
using Launch = std::function<void(Stream)>;

// Some elements of one output row. Each may be off by `tolerance` x (its size + the RMS of them all).
struct Expected {
  Tensor tensor;
  int64_t row;
  Indices cols;  // ascending
  Numbers values;
  double tolerance;
};

// A reference on the CPU cannot keep up with a large kernel, so it checks a sample of the output.
enum class Coverage { kSample, kEverything };

struct Step {
  std::string name;
  Launch launch;
  // Reads the inputs, so it runs before `launch`, which may overwrite them. Keeps the operands alive.
  std::function<std::vector<Expected>(Coverage)> expect;
};

// Launches the steps in order, checking each against its own inputs. Throws WrongResult.
void verify(const std::vector<Step>& steps, Coverage coverage, Stream stream);
void compare(const std::string& name, const std::vector<Expected>& expectations);

// Ascending indices below `count`: all of them, or the first, the last and some others, `limit` at most.
Indices pick(Coverage coverage, int64_t count, int limit);
// Consecutive elements of a row, from column `first`.
Expected expect_run(const Tensor& tensor, int64_t row, int64_t first, Numbers values, double tolerance);
// A few roundings to this type.
double tolerance_of(Dtype dtype);

}  // namespace tilesim::probe
