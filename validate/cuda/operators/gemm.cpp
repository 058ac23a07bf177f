#include <numeric>

#include "operators/operators.hpp"

namespace tilesim::probe {
namespace {

BatchedMatrix batched(const Tensor& tensor, int batch) {
  const Matrix matrix = tensor.matrix();
  return {matrix, tensor.rows() / batch * matrix.pitch, 0};
}

}  // namespace

Step gemm_step(const std::string& name, const Backend& backend, int batch, const Tensor& a,
               const Tensor& weights, const Tensor& c) {
  GemmArgs args;
  args.dtype = a.dtype();
  args.batch = batch;
  args.m = static_cast<int>(a.rows() / batch);
  args.n = static_cast<int>(c.cols());
  args.k = static_cast<int>(a.cols());
  args.a = batched(a, batch);
  args.b = batched(weights, batch);
  args.c = batched(c, batch);

  const auto expect = [=](Coverage coverage) {
    // A library that splits K may round each partial sum to the output's type.
    const double tolerance = 2 * tolerance_of(c.dtype());
    std::vector<Expected> rows;
    for (const int64_t product : pick(coverage, batch, 3)) {
      const Indices cols = pick(coverage, args.n, 32);
      std::vector<Numbers> weight_rows;
      for (const int64_t col : cols) weight_rows.push_back(weights.read_row(product * args.n + col));
      for (const int64_t row : pick(coverage, args.m, 32)) {
        const Numbers x = a.read_row(product * args.m + row);
        Numbers sums;
        for (const Numbers& w : weight_rows)
          sums.push_back(std::inner_product(x.begin(), x.end(), w.begin(), 0.0));
        rows.push_back({c, product * args.m + row, cols, sums, tolerance});
      }
    }
    return rows;
  };
  return {name, backend.gemm(args), expect};
}

}  // namespace tilesim::probe
