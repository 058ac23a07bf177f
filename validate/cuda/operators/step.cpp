#include "operators/step.hpp"

#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <sstream>

#include "host/errors.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

Indices consecutive(int64_t first, int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace

void verify(const std::vector<Step>& steps, Coverage coverage, Stream stream) {
  for (const Step& step : steps) {
    const std::vector<Expected> expectations = step.expect(coverage);
    step.launch(stream);
    wait_for_device();
    compare(step.name, expectations);
  }
}

void compare(const std::string& name, const std::vector<Expected>& expectations) {
  for (const auto& [tensor, row, cols, values, tolerance] : expectations) {
    const Numbers found = tensor.read(row, cols.front(), cols.back() - cols.front() + 1);
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    const double rms = std::sqrt(squares / static_cast<double>(values.size()));
    // Near zero a format's steps stop shrinking, which a long softmax in fp16 reaches.
    const double floor = tolerance > 0 ? decode(tensor.dtype(), 1) : 0;
    for (size_t i = 0; i < cols.size(); ++i) {
      const double value = found[cols[i] - cols.front()];
      if (std::abs(value - values[i]) <= tolerance * (std::abs(values[i]) + rms) + floor) continue;
      std::ostringstream message;
      message << name << " gave " << value << " at [" << row << ", " << cols[i] << "], and the reference "
              << values[i];
      throw WrongResult(message.str());
    }
  }
}

Indices pick(Coverage coverage, int64_t count, int limit) {
  if (coverage == Coverage::kEverything || count <= limit) return consecutive(0, count);
  static std::mt19937_64 generator;
  std::set<int64_t> picked{0, count - 1};
  for (int i = 2; i < limit; ++i) picked.insert(static_cast<int64_t>(generator() % count));
  return {picked.begin(), picked.end()};
}

Expected expect_run(const Tensor& tensor, int64_t row, int64_t first, Numbers values, double tolerance) {
  Indices cols = consecutive(first, static_cast<int64_t>(values.size()));
  return {tensor, row, std::move(cols), std::move(values), tolerance};
}

double tolerance_of(Dtype dtype) { return dtype == Dtype::kFp16 ? 0x1p-8 : 0x1p-6; }

}  // namespace tilesim::probe
