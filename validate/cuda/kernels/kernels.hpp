// How the host launches the probe's own kernels. The same sources define these functions for the GPU
// and, in the tests, for the CPU.
#pragma once

#include <cstdint>

#include "host/arithmetic.hpp"
#include "host/dtype.hpp"

struct CUstream_st;

namespace tilesim::probe {

using Stream = CUstream_st*;

// Kernels move 16 bytes at a time, which is eight 16-bit elements.
inline constexpr int kChunkBytes = 16;
inline constexpr int kChunk = 8;

// A row-major matrix in device memory. For our kernels `data` is 16-byte aligned and `pitch`, in
// elements, is a multiple of kChunk; row kernels may overwrite the padding that completes a chunk.
struct Matrix {
  void* data = nullptr;
  int64_t pitch = 0;
};

struct BatchedMatrix : Matrix {
  int64_t batch_stride = 0, head_stride = 0;
};

// c[m, n] = a[m, k] x b[n, k]', for each batch and head. Every `group` heads share one b.
struct GemmArgs {
  Dtype dtype = Dtype::kBf16;
  int m = 0, n = 0, k = 0;
  int batch = 1, heads = 1, group = 1;
  BatchedMatrix a, b, c;
};

void launch_gemm(const GemmArgs& args, int footprint, Stream stream);
// The same with b stored as [k, n], as attention's values are. Uses footprint kValuesGemm.
void launch_values_gemm(const GemmArgs& args, Stream stream);

// The queries are the last q_len of kv_len positions. A window counts the token itself; 0 is none.
struct AttentionShape {
  int batch = 1, q_len = 0, kv_len = 0, heads = 0, kv_heads = 0, head_dim = 0;
  bool causal = true;
  int window = 0;
};

struct AttentionArgs : AttentionShape {
  Dtype dtype = Dtype::kBf16;
  Matrix q, out;      // [batch x q_len, heads x head_dim]
  void* k = nullptr;  // [batch, kv_heads, kv_len, head_dim], as is v
  void* v = nullptr;
};

// What each share of the keys leaves for the combine kernel. Not used when `count` is 1.
struct KvSplits {
  int count = 1;
  float* out = nullptr;          // [batch x q_len x heads, count, head_dim]
  float* log_sum_exp = nullptr;  // [batch x q_len x heads, count], in base 2
};

void launch_flash_attention(const AttentionArgs& args, int footprint, const KvSplits& splits, Stream stream);
// Appends new keys and values, each [batch x q_len, kv_heads x head_dim], to args.k and args.v.
void launch_kv_write(const AttentionArgs& args, Matrix keys, Matrix values, Stream stream);

// out = f(x) or f(x, y). For the norms y holds the gain in row 0 and LayerNorm's bias in row 1.
struct RowArgs {
  Dtype dtype = Dtype::kBf16;
  int64_t rows = 0;
  int cols = 0;
  Matrix x, y, out;
};

inline constexpr float kNormEpsilon = 1e-5F;

// For softmax over attention scores: row r belongs to query r % q_len of the last q_len columns.
struct ScoreMask {
  float scale = 1;
  bool causal = false;
  int q_len = 1, window = 0;
};

void launch_rmsnorm(const RowArgs& args, Stream stream);
void launch_layernorm(const RowArgs& args, Stream stream);
void launch_softmax(const RowArgs& args, const ScoreMask& mask, Stream stream);
void launch_silu_mul(const RowArgs& args, Stream stream);
void launch_gelu(const RowArgs& args, Stream stream);
void launch_add(const RowArgs& args, Stream stream);

// Rotates element i of each head with element i + head_dim / 2, in place in args.out. Row r takes row
// r % positions of `table`: head_dim / 2 cosines, then as many sines.
struct RotaryTable {
  const float* table = nullptr;
  int positions = 0, head_dim = 0;
};

void launch_rope(const RowArgs& args, const RotaryTable& rotary, Stream stream);

// Microbenchmarks. Each thread leaves a result that depends on all its work, so none can be elided.
inline constexpr int kBenchThreads = 256;

// Thread t of T sums the words of chunks t, t + T, ... below `loads`, wrapping at `chunks`.
struct ReadArgs {
  const void* data = nullptr;
  int64_t chunks = 0, loads = 0;
  int blocks = 0;
  uint32_t* sums = nullptr;
};

// One thread follows `hops` links from word 0 of `next`, which holds word indices.
struct ChaseArgs {
  const uint32_t* next = nullptr;
  int words = 0, hops = 0;
  uint32_t* end = nullptr;
};

inline constexpr int kMmasPerIteration = 8;
inline constexpr int kFlopsPerMma = 2 * 16 * 8 * 16;
inline constexpr int kBytesPerMatrixLoad = 512;

void launch_read(const ReadArgs& args, Stream stream);
void launch_copy(const void* from, void* to, int64_t chunks, Stream stream);
void launch_global_chase(const ChaseArgs& args, Stream stream);
void launch_smem_chase(const ChaseArgs& args, Stream stream);
void launch_empty(Stream stream);
// Each warp reads `loads` matrix fragments from an SMEM copy of the data, whose size is a power of two.
void launch_smem_read(const ReadArgs& args, Stream stream);
// Multiplies fp16 ones. Accumulator j of a thread starts at j; `sums` gets their total.
void launch_mma_loop(int blocks, int iterations, float* sums, Stream stream);

}  // namespace tilesim::probe
