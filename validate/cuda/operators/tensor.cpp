#include "operators/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <random>

#include "host/errors.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

// Every host of a CUDA device is little-endian, so an element is the first bytes of its code.
std::vector<char> encoded(Dtype dtype, const Numbers& values) {
  const int size = bytes_of(dtype);
  std::vector<char> bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t code = encode(dtype, values[i]);
    std::memcpy(&bytes[i * size], &code, size);
  }
  return bytes;
}

// A cold row has hundreds of tensors, and drawing each afresh would take longer than timing it. So each is a
// stretch of one long draw, from a start of its own.
const char* random_period(Dtype dtype, double deviation) {
  constexpr size_t kMostDraws = 16;
  static std::mt19937 generator;
  static std::map<std::pair<Dtype, double>, std::vector<char>> draws;
  if (draws.size() > kMostDraws) draws.clear();
  std::vector<char>& draw = draws[{dtype, deviation}];
  if (draw.empty()) {
    std::normal_distribution<double> normal(0, deviation);
    Numbers values(2 * Tensor::kRandomPeriod);
    for (double& value : values)
      value = dtype == Dtype::kWord ? static_cast<double>(generator()) : normal(generator);
    draw = encoded(dtype, values);
  }
  return &draw[generator() % Tensor::kRandomPeriod * bytes_of(dtype)];
}

}  // namespace

Tensor::Tensor(Dtype dtype, int64_t rows, int64_t cols, int row_multiple)
    : dtype_(dtype), rows_(rows), cols_(cols), pitch_(round_up(cols, row_multiple)) {
  if (static_cast<double>(rows) * static_cast<double>(pitch_) > 1e15)
    throw Skip("it does not fit in device memory");
  const int64_t bytes = rows * pitch_ * bytes_of(dtype);
  memory_ = allocate_on_device(bytes);
  fill_bytes(memory_.get(), 0xff, bytes);
}

Tensor Tensor::random(Dtype dtype, int64_t rows, int64_t cols, double deviation, int row_multiple) {
  Tensor tensor(dtype, rows, cols, row_multiple);
  const int64_t elements = rows * tensor.pitch_;
  copy_bytes(tensor.address(0, 0), random_period(dtype, deviation),
             std::min(elements, kRandomPeriod) * bytes_of(dtype));
  // Doubling on the device fills gigabytes far sooner than the host could.
  for (int64_t filled = kRandomPeriod; filled < elements; filled *= 2) {
    copy_bytes(tensor.address(0, filled), tensor.address(0, 0),
               std::min(filled, elements - filled) * bytes_of(dtype));
  }
  return tensor;
}

Tensor Tensor::columns(int64_t first, int64_t count) const {
  Tensor view = *this;
  view.first_col_ += first;
  view.cols_ = count;
  return view;
}

Numbers Tensor::read(int64_t row, int64_t col, int64_t count) const {
  const int size = bytes_of(dtype_);
  std::vector<char> bytes(count * size);
  copy_bytes(bytes.data(), address(row, col), count * size);
  Numbers values(count);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t code = 0;
    std::memcpy(&code, &bytes[i * size], size);
    values[i] = decode(dtype_, code);
  }
  return values;
}

void Tensor::write(const Numbers& values) const {
  const std::vector<char> bytes = encoded(dtype_, values);
  copy_bytes(address(0, 0), bytes.data(), std::ssize(bytes));
}

void* Tensor::address(int64_t row, int64_t col) const {
  return static_cast<char*>(memory_.get()) + (row * pitch_ + first_col_ + col) * bytes_of(dtype_);
}

}  // namespace tilesim::probe
