// kernels/seam.cuh for the CPU: each CUDA thread is a fiber, and device memory is the heap.
//
// It is as unforgiving as CUDA allows. A warp runs alone until its next barrier. SMEM starts as NaN and has
// exactly the size that was asked for. An asynchronous copy spoils its target at once and lands only when
// it is waited for.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "kernels/kernels.hpp"

#define PROBE_KERNEL(max_threads)
#define PROBE_DEVICE inline
#define PROBE_UNROLL

namespace tilesim::probe {

struct LaunchRecord {
  int64_t blocks = 0;
  int threads = 0, smem_bytes = 0;
  int bank_conflicts = 0;  // matrices that ldmatrix could not have read in one pass
};

// Every launch since the vector was last cleared.
std::vector<LaunchRecord>& launch_log();

// Throws std::logic_error for what would hang or fault on a GPU, such as a barrier that some threads miss.
void emulate_grid(const std::function<void()>& kernel, int64_t blocks, int threads, int smem_bytes);
void emulate_wait(int pending);
void emulate_load_matrices(uint32_t (&out)[4], const void* row, bool transpose);
void emulate_mma(Dtype dtype, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

int thread_index();
int block_index();
int block_threads();
void sync_block();
float shuffle_xor(float value, int mask);
void* shared_memory();
void copy_async(void* to, const void* from, int bytes);
void commit_copies();
uint32_t sum_chunk_from_l2(const void* from);

template <int kPending>
void wait_for_copies() {
  emulate_wait(kPending);
}

template <bool kTranspose>
void load_matrices(uint32_t (&out)[4], const void* row) {
  emulate_load_matrices(out, row, kTranspose);
}

template <Dtype kDtype>
void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  emulate_mma(kDtype, c, a, b0, b1);
}

template <Dtype kDtype>
uint32_t pack(float first, float second) {
  return encode(kDtype, first) | encode(kDtype, second) << 16;
}

template <Dtype kDtype>
float widen(uint16_t bits) {
  return static_cast<float>(decode(kDtype, bits));
}

inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_divide(float a, float b) { return a / b; }
inline uint32_t load_from_l2(const uint32_t* from) { return *from; }

template <class... Args>
void launch(void (*kernel)(Args...), int64_t blocks, int threads, int smem_bytes, Stream, Args... args) {
  emulate_grid([&] { kernel(args...); }, blocks, threads, smem_bytes);
}

}  // namespace tilesim::probe
