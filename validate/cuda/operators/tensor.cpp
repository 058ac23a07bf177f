#include "operators/tensor.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "host/errors.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {

Tensor::Tensor(Dtype dtype, int64_t rows, int64_t cols, int row_multiple)
    : dtype_(dtype), rows_(rows), cols_(cols), pitch_(round_up(cols, row_multiple)) {
  if (static_cast<double>(rows) * static_cast<double>(pitch_) > 1e15)
    throw Skip("it does not fit in device memory");
  const int64_t bytes = rows * pitch_ * bytes_of(dtype);
  memory_ = allocate_on_device(bytes);
  fill_bytes(memory_.get(), 0xff, bytes);
}

Tensor Tensor::random(Dtype dtype, int64_t rows, int64_t cols, double deviation, int row_multiple) {
  static std::mt19937 generator;
  std::normal_distribution<double> normal(0, deviation);
  Tensor tensor(dtype, rows, cols, row_multiple);
  const int64_t elements = rows * tensor.pitch_;
  Numbers values(std::min(elements, kRandomPeriod));
  for (double& value : values)
    value = dtype == Dtype::kWord ? static_cast<double>(generator()) : normal(generator);
  tensor.write(values);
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

// Every host of a CUDA device is little-endian, so an element is the first bytes of its code.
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
  const int size = bytes_of(dtype_);
  std::vector<char> bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t code = encode(dtype_, values[i]);
    std::memcpy(&bytes[i * size], &code, size);
  }
  copy_bytes(address(0, 0), bytes.data(), static_cast<int64_t>(bytes.size()));
}

void* Tensor::address(int64_t row, int64_t col) const {
  return static_cast<char*>(memory_.get()) + (row * pitch_ + first_col_ + col) * bytes_of(dtype_);
}

}  // namespace tilesim::probe
