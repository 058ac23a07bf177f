// The operators that work on one row at a time, and their references.
#include <cmath>
#include <numbers>
#include <numeric>

#include "operators/operators.hpp"

namespace tilesim::probe {
namespace {

constexpr int kRowsChecked = 8;

double mean(const Numbers& x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
}

Numbers normalise(Numbers x, const Tensor& parameters, bool centred) {
  const double centre = centred ? mean(x) : 0;
  Numbers squares;
  for (const double value : x) squares.push_back((value - centre) * (value - centre));
  const double deviation = std::sqrt(mean(squares) + kNormEpsilon);
  const Numbers gain = parameters.read_row(0), bias = centred ? parameters.read_row(1) : Numbers(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] - centre) / deviation * gain[i] + bias[i];
  return x;
}

Numbers softmax(Numbers x) {
  for (double& value : x) value = std::exp(value);
  const double total = std::accumulate(x.begin(), x.end(), 0.0);
  for (double& value : x) value /= total;
  return x;
}

double gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Numbers reference_row(Op op, Numbers x, const Tensor& y, int64_t row) {
  if (op == Op::kRmsnorm || op == Op::kLayernorm) return normalise(std::move(x), y, op == Op::kLayernorm);
  if (op == Op::kSoftmax) return softmax(std::move(x));
  if (op == Op::kGelu) {
    for (double& value : x) value = gelu(value);
    return x;
  }
  const Numbers other = y.read_row(row);
  for (size_t i = 0; i < x.size(); ++i)
    x[i] = op == Op::kAdd ? x[i] + other[i] : x[i] / (1 + std::exp(-x[i])) * other[i];
  return x;
}

void launch_rows(Op op, const RowArgs& args, Stream stream) {
  if (op == Op::kRmsnorm) return launch_rmsnorm(args, stream);
  if (op == Op::kLayernorm) return launch_layernorm(args, stream);
  if (op == Op::kSoftmax) return launch_softmax(args, {}, stream);
  if (op == Op::kGelu) return launch_gelu(args, stream);
  if (op == Op::kSiluMul) return launch_silu_mul(args, stream);
  if (op == Op::kAdd) return launch_add(args, stream);
  throw std::logic_error("not a row operator");
}

double rotary_angle(int64_t position, int pair, int head_dim) {
  return static_cast<double>(position) * std::pow(10000.0, -2.0 * pair / head_dim);
}

}  // namespace

Step row_step(const std::string& name, Op op, const Tensor& x, const Tensor& y, const Tensor& out) {
  const RowArgs args{x.dtype(), x.rows(), static_cast<int>(x.cols()), x.matrix(), y.matrix(), out.matrix()};
  const auto expect = [=](Coverage coverage) {
    std::vector<Expected> rows;
    for (const int64_t row : pick(coverage, x.rows(), kRowsChecked)) {
      rows.push_back(
          expect_run(out, row, 0, reference_row(op, x.read_row(row), y, row), tolerance_of(out.dtype())));
    }
    return rows;
  };
  return {name, [=](Stream stream) { launch_rows(op, args, stream); }, expect};
}

Step rope_step(const Tensor& heads, int head_dim, int first_position, int positions) {
  const int half = head_dim / 2;
  // In fp32, since timing repeats the rotation in place, and a 16-bit table would not keep lengths.
  const Tensor table(Dtype::kFp32, positions, head_dim);
  Numbers entries(int64_t{positions} * head_dim);
  for (int64_t row = 0; row < positions; ++row) {
    for (int pair = 0; pair < half; ++pair) {
      const double angle = rotary_angle(first_position + row, pair, head_dim);
      entries[row * head_dim + pair] = std::cos(angle);
      entries[row * head_dim + half + pair] = std::sin(angle);
    }
  }
  table.write(entries);

  const auto launch = [=](Stream stream) {
    launch_rope({heads.dtype(), heads.rows(), static_cast<int>(heads.cols()), {}, {}, heads.matrix()},
                {table.data<float>(), positions, head_dim}, stream);
  };
  const auto expect = [=](Coverage coverage) {
    std::vector<Expected> rows;
    for (const int64_t row : pick(coverage, heads.rows(), kRowsChecked)) {
      const Numbers x = heads.read_row(row);
      Numbers turned;
      for (int i = 0; i < heads.cols(); ++i) {
        const double angle = rotary_angle(first_position + row % positions, i % half, head_dim);
        const double partner = i % head_dim < half ? -x[i + half] : x[i - half];
        turned.push_back(x[i] * std::cos(angle) + partner * std::sin(angle));
      }
      rows.push_back(expect_run(heads, row, 0, turned, tolerance_of(heads.dtype())));
    }
    return rows;
  };
  return {"rope", launch, expect};
}

}  // namespace tilesim::probe
