// Norms and softmax: one block per row, which it reads twice, the second time from cache.
#include <algorithm>

#include "kernels/chunks.cuh"

namespace tilesim::probe {
namespace {

constexpr int kMaxThreads = 1024;
// Two reductions, each with its own slot per warp, so that no barrier has to separate them.
constexpr int kSmemBytes = 2 * kWarp * sizeof(float);

template <bool kMaximum>
PROBE_DEVICE float reduce_warp(float value) {
  PROBE_UNROLL
  for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    const float other = shuffle_xor(value, mask);
    value = kMaximum ? fmaxf(value, other) : value + other;
  }
  return value;
}

template <bool kMaximum>
PROBE_DEVICE float reduce_block(float value, int which) {
  float* const slots = static_cast<float*>(shared_memory()) + which * kWarp;
  value = reduce_warp<kMaximum>(value);
  if (lane_index() == 0) slots[warp_index()] = value;
  sync_block();
  const float neutral = kMaximum ? -INFINITY : 0.0F;
  return reduce_warp<kMaximum>(lane_index() < block_threads() / kWarp ? slots[lane_index()] : neutral);
}

template <Dtype kDtype, bool kCentred>
PROBE_KERNEL(kMaxThreads)
void norm_kernel(RowArgs args) {
  const int row = block_index(), first = thread_index() * kChunk, stride = block_threads() * kChunk;
  float sum = 0, squares = 0;
  for (int col = first; col < args.cols; col += stride) {
    const Values x = load_values<kDtype>(element(args.x, row, col));
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      const float value = col + i < args.cols ? x.at[i] : 0;
      sum += value;
      squares += value * value;
    }
  }
  const float mean = kCentred ? reduce_block<false>(sum, 0) / args.cols : 0;
  const float variance = fmaxf(0, reduce_block<false>(squares, 1) / args.cols - mean * mean);
  const float inverse = fast_divide(1, sqrtf(variance + kNormEpsilon));
  for (int col = first; col < args.cols; col += stride) {
    Values x = load_values<kDtype>(element(args.x, row, col));
    const Values gain = load_values<kDtype>(element(args.y, 0, col));
    const Values bias = kCentred ? load_values<kDtype>(element(args.y, 1, col)) : Values{};
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) x.at[i] = (x.at[i] - mean) * inverse * gain.at[i] + bias.at[i];
    store_values<kDtype>(element(args.out, row, col), x);
  }
}

template <Dtype kDtype>
PROBE_KERNEL(kMaxThreads)
void softmax_kernel(RowArgs args, ScoreMask mask) {
  const int row = block_index(), first = thread_index() * kChunk, stride = block_threads() * kChunk;
  const int end = mask.causal ? args.cols - mask.q_len + row % mask.q_len + 1 : args.cols;
  const int start = mask.window > 0 ? end - mask.window : 0;
  const auto load_scores = [&](int col) {
    Values x = load_values<kDtype>(element(args.x, row, col));
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) {
      x.at[i] = col + i >= start && col + i < end ? x.at[i] * (mask.scale * kLog2E) : -INFINITY;
    }
    return x;
  };

  float maximum = -INFINITY, sum = 0;
  for (int col = first; col < args.cols; col += stride) {
    const Values x = load_scores(col);
    const float before = maximum;
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) maximum = fmaxf(maximum, x.at[i]);
    const float shift = finite_or_zero(maximum);
    sum *= fast_exp2(before - shift);
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) sum += fast_exp2(x.at[i] - shift);
  }
  const float shift = reduce_block<true>(maximum, 0);
  const float inverse = fast_divide(1, reduce_block<false>(sum * fast_exp2(maximum - shift), 1));
  for (int col = first; col < args.cols; col += stride) {
    Values x = load_scores(col);
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) x.at[i] = fast_exp2(x.at[i] - shift) * inverse;
    store_values<kDtype>(element(args.out, row, col), x);
  }
}

int threads_for(int cols) { return std::min(kMaxThreads, round_up(ceil_div(cols, kChunk), kWarp)); }

template <bool kCentred>
void launch_norm(const RowArgs& args, Stream stream) {
  with_dtype(args.dtype, [&](auto dtype) {
    launch(norm_kernel<decltype(dtype)::value, kCentred>, args.rows, threads_for(args.cols), kSmemBytes,
           stream, args);
  });
}

}  // namespace

void launch_rmsnorm(const RowArgs& args, Stream stream) { launch_norm<false>(args, stream); }
void launch_layernorm(const RowArgs& args, Stream stream) { launch_norm<true>(args, stream); }

void launch_softmax(const RowArgs& args, const ScoreMask& mask, Stream stream) {
  with_dtype(args.dtype, [&](auto dtype) {
    launch(softmax_kernel<decltype(dtype)::value>, args.rows, threads_for(args.cols), kSmemBytes, stream,
           args, mask);
  });
}

}  // namespace tilesim::probe
