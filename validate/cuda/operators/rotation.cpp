#include "operators/rotation.hpp"

#include <algorithm>
#include <cmath>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

// Even where victims are chosen at random, only one line in fifty outlives four times the cache's size.
constexpr double kEvictingSizes = 4;

double visible_cache_elements(const AttentionShape& shape) {
  const int keys = shape.window > 0 ? std::min(shape.kv_len, shape.window + shape.q_len - 1) : shape.kv_len;
  return 2.0 * shape.batch * shape.kv_heads * keys * shape.head_dim;
}

}  // namespace

double rotating_bytes(const Shape& shape) {
  const AttentionShape& attention = shape.attention;
  const double element = bytes_of(shape.dtype), width = 1.0 * attention.heads * attention.head_dim;
  switch (shape.op) {
    case Op::kGemm:
      return shape.batch * (element * shape.k * (1.0 * shape.m + shape.n) + 2.0 * shape.m * shape.n);
    case Op::kAttention:
      return element * (2 * width * attention.batch * attention.q_len + visible_cache_elements(attention));
    case Op::kLayer: {
      const double columns =
          2 * width + 2.0 * attention.kv_heads * attention.head_dim + 3.0 * shape.intermediate;
      return element * (columns * shape.hidden + visible_cache_elements(attention));
    }
    case Op::kRope:
      return element * shape.rows * shape.cols;
    case Op::kAdd:
    case Op::kSiluMul:
      return 3 * element * shape.rows * shape.cols;
    case Op::kRmsnorm:
    case Op::kLayernorm:
    case Op::kSoftmax:
    case Op::kGelu:
      return 2 * element * shape.rows * shape.cols;
    default:
      return static_cast<double>(shape.bytes);
  }
}

Rotation cold_rotation(const std::function<std::vector<Step>()>& make_set, double set_bytes,
                       int64_t l2_bytes) {
  const double evicting = kEvictingSizes * static_cast<double>(l2_bytes);
  const double wanted = std::min<double>(1 + std::ceil(evicting / set_bytes), kMostCalls);
  Rotation rotation{{make_set()}};
  const auto count = [&] { return static_cast<double>(rotation.sets.size()); };
  try {
    while (count() < wanted) rotation.sets.push_back(make_set());
  } catch (const Skip&) {
    // Memory is full, and the graph needs some too.
    if (count() > 1) rotation.sets.pop_back();
  }
  rotation.needs_flush = count() * set_bytes < evicting;
  return rotation;
}

}  // namespace tilesim::probe
