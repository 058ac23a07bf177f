// Kernels that touch each element once: a thread takes one 16-byte chunk of each operand.
#include "kernels/chunks.cuh"

namespace tilesim::probe {
namespace {

constexpr int kThreads = 256;

// The thread's row, and its place among the row's `width` threads.
struct Place {
  int64_t row;
  int index;
};

PROBE_DEVICE Place find_place(int width) {
  return {grid_thread() / width, static_cast<int>(grid_thread() % width)};
}

PROBE_DEVICE float sigmoid(float x) { return fast_divide(1, 1 + fast_exp2(-x * kLog2E)); }

struct SiluMul {
  static constexpr bool kBinary = true;
  static PROBE_DEVICE float apply(float gate, float up) { return gate * sigmoid(gate) * up; }
};

// The tanh form, as (1 + tanh u) / 2 = sigmoid(2u).
struct Gelu {
  static constexpr bool kBinary = false;
  static PROBE_DEVICE float apply(float x, float) {
    return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x));
  }
};

struct Add {
  static constexpr bool kBinary = true;
  static PROBE_DEVICE float apply(float x, float y) { return x + y; }
};

template <class Function, Dtype kDtype>
PROBE_KERNEL(kThreads)
void elementwise_kernel(RowArgs args) {
  const Place place = find_place(ceil_div(args.cols, kChunk));
  if (place.row >= args.rows) return;
  const int col = place.index * kChunk;
  Values x = load_values<kDtype>(element(args.x, place.row, col));
  const Values y = Function::kBinary ? load_values<kDtype>(element(args.y, place.row, col)) : Values{};
  PROBE_UNROLL
  for (int i = 0; i < kChunk; ++i) x.at[i] = Function::apply(x.at[i], y.at[i]);
  store_values<kDtype>(element(args.out, place.row, col), x);
}

template <Dtype kDtype>
PROBE_KERNEL(kThreads)
void rope_kernel(RowArgs args, RotaryTable rotary) {
  const Place place = find_place(args.cols / (2 * kChunk));
  if (place.row >= args.rows) return;
  const int half = rotary.head_dim / 2, head = place.index * kChunk / half,
            pair = place.index * kChunk % half;
  const float* const angles = rotary.table + place.row % rotary.positions * rotary.head_dim + pair;
  const Values cosine = *reinterpret_cast<const Values*>(angles);
  const Values sine = *reinterpret_cast<const Values*>(angles + half);
  uint16_t* const first = element(args.out, place.row, head * rotary.head_dim + pair);
  Values x = load_values<kDtype>(first), y = load_values<kDtype>(first + half);
  PROBE_UNROLL
  for (int i = 0; i < kChunk; ++i) {
    const float turned = x.at[i] * cosine.at[i] - y.at[i] * sine.at[i];
    y.at[i] = y.at[i] * cosine.at[i] + x.at[i] * sine.at[i];
    x.at[i] = turned;
  }
  store_values<kDtype>(first, x);
  store_values<kDtype>(first + half, y);
}

PROBE_KERNEL(kThreads)
void kv_write_kernel(AttentionArgs args, Matrix keys, Matrix values) {
  const Place place = find_place(args.kv_heads * args.head_dim / kChunk);
  if (place.row >= int64_t{args.batch} * args.q_len) return;
  const int col = place.index * kChunk;
  const int64_t head = place.row / args.q_len * args.kv_heads + col / args.head_dim;
  const int64_t slot = head * args.kv_len + args.kv_len - args.q_len + place.row % args.q_len;
  const Chunk key = *reinterpret_cast<const Chunk*>(element(keys, place.row, col));
  const Chunk value = *reinterpret_cast<const Chunk*>(element(values, place.row, col));
  copy_chunk(element({args.k, args.head_dim}, slot, col % args.head_dim), &key);
  copy_chunk(element({args.v, args.head_dim}, slot, col % args.head_dim), &value);
}

template <class Function>
void launch_elementwise(const RowArgs& args, Stream stream) {
  const int64_t blocks = ceil_div(args.rows * ceil_div(args.cols, kChunk), kThreads);
  with_dtype(args.dtype, [&](auto dtype) {
    launch(elementwise_kernel<Function, decltype(dtype)::value>, blocks, kThreads, 0, stream, args);
  });
}

}  // namespace

void launch_silu_mul(const RowArgs& args, Stream stream) { launch_elementwise<SiluMul>(args, stream); }
void launch_gelu(const RowArgs& args, Stream stream) { launch_elementwise<Gelu>(args, stream); }
void launch_add(const RowArgs& args, Stream stream) { launch_elementwise<Add>(args, stream); }

void launch_rope(const RowArgs& args, const RotaryTable& rotary, Stream stream) {
  const int64_t blocks = ceil_div(args.rows * (args.cols / (2 * kChunk)), kThreads);
  with_dtype(args.dtype, [&](auto dtype) {
    launch(rope_kernel<decltype(dtype)::value>, blocks, kThreads, 0, stream, args, rotary);
  });
}

void launch_kv_write(const AttentionArgs& args, Matrix keys, Matrix values, Stream stream) {
  const int64_t chunks = int64_t{args.batch} * args.q_len * args.kv_heads * args.head_dim / kChunk;
  launch(kv_write_kernel, ceil_div(chunks, kThreads), kThreads, 0, stream, args, keys, values);
}

}  // namespace tilesim::probe
