// Moving 16-bit elements eight at a time, and choosing a kernel's instance at run time.
#pragma once

#include <cmath>
#include <stdexcept>
#include <type_traits>

#include "kernels/kernels.hpp"
#include "kernels/seam.cuh"

namespace tilesim::probe {

inline constexpr int kWarp = 32;
inline constexpr float kLog2E = 1.44269504F;

struct alignas(kChunkBytes) Chunk {
  uint32_t words[4];
};

// A chunk's elements in fp32.
struct alignas(kChunkBytes) Values {
  float at[kChunk];
};

PROBE_DEVICE int smaller(int a, int b) { return a < b ? a : b; }
PROBE_DEVICE int larger(int a, int b) { return a > b ? a : b; }
PROBE_DEVICE int lane_index() { return thread_index() % kWarp; }
PROBE_DEVICE int warp_index() { return thread_index() / kWarp; }
PROBE_DEVICE int64_t grid_thread() { return int64_t{block_index()} * block_threads() + thread_index(); }

// What softmax subtracts. With every score masked the maximum is -inf, and -inf - -inf is NaN.
PROBE_DEVICE float finite_or_zero(float maximum) { return maximum == -INFINITY ? 0.0F : maximum; }

PROBE_DEVICE uint16_t* element(const Matrix& matrix, int64_t row, int64_t col) {
  return static_cast<uint16_t*>(matrix.data) + row * matrix.pitch + col;
}

PROBE_DEVICE void copy_chunk(void* to, const void* from) {
  *static_cast<Chunk*>(to) = *static_cast<const Chunk*>(from);
}

template <Dtype kDtype>
PROBE_DEVICE Values load_values(const uint16_t* from) {
  const Chunk chunk = *reinterpret_cast<const Chunk*>(from);
  Values values;
  PROBE_UNROLL
  for (int i = 0; i < kChunk; ++i) {
    values.at[i] = widen<kDtype>(static_cast<uint16_t>(chunk.words[i / 2] >> (i % 2 * 16)));
  }
  return values;
}

template <Dtype kDtype>
PROBE_DEVICE void store_values(uint16_t* to, const Values& values) {
  Chunk chunk;
  PROBE_UNROLL
  for (int i = 0; i < 4; ++i) chunk.words[i] = pack<kDtype>(values.at[2 * i], values.at[2 * i + 1]);
  *reinterpret_cast<Chunk*>(to) = chunk;
}

// Calls `use` with `dtype` as a compile-time constant.
template <class Use>
void with_dtype(Dtype dtype, Use use) {
  if (dtype == Dtype::kFp16) return use(std::integral_constant<Dtype, Dtype::kFp16>{});
  if (dtype == Dtype::kBf16) return use(std::integral_constant<Dtype, Dtype::kBf16>{});
  throw std::logic_error("the probe's kernels take fp16 or bf16");
}

// The same for an index below kCount.
template <int kCount, class Use>
void with_index(int index, Use use) {
  if (index == kCount - 1) return use(std::integral_constant<int, kCount - 1>{});
  if constexpr (kCount > 1) {
    with_index<kCount - 1>(index, use);
  } else {
    throw std::logic_error("no such footprint");
  }
}

}  // namespace tilesim::probe
