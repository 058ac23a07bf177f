// A matrix in device memory that the host can fill and read back. Copies share the memory.
#pragma once

#include <memory>
#include <vector>

#include "kernels/kernels.hpp"

namespace tilesim::probe {

using Numbers = std::vector<double>;

class Tensor {
 public:
  // Random contents repeat after this many elements: a prime, so that no two nearby rows are alike.
  static constexpr int64_t kRandomPeriod = 131071;

  // Starts as NaN, so an output that a kernel fails to write cannot pass. Rows are padded to a multiple of
  // `row_multiple` elements.
  Tensor(Dtype dtype, int64_t rows, int64_t cols, int row_multiple = kChunk);
  // Normally distributed, as real operands draw more power than zeros do. kWord is uniform.
  static Tensor random(Dtype dtype, int64_t rows, int64_t cols, double deviation = 1,
                       int row_multiple = kChunk);

  Dtype dtype() const { return dtype_; }
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  Matrix matrix() const { return {address(0, 0), pitch_}; }
  template <class Element = void>
  Element* data() const {
    return static_cast<Element*>(address(0, 0));
  }
  Tensor columns(int64_t first, int64_t count) const;

  // `count` elements as they lie in memory, from (row, col) on.
  Numbers read(int64_t row, int64_t col, int64_t count) const;
  Numbers read_row(int64_t row) const { return read(row, 0, cols_); }
  void write(const Numbers& values) const;

 private:
  void* address(int64_t row, int64_t col) const;

  Dtype dtype_;
  int64_t rows_, cols_, pitch_, first_col_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace tilesim::probe
