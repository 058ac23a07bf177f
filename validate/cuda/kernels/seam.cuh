// All that our kernels need from CUDA. The tests' emulator.hpp offers the same on the CPU.
#pragma once

#ifndef __CUDACC__
#include "emulator.hpp"
#else

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "gpu/status.hpp"
#include "kernels/kernels.hpp"

#define PROBE_KERNEL(max_threads) __global__ __launch_bounds__(max_threads)
#define PROBE_DEVICE __device__ __forceinline__
#define PROBE_UNROLL _Pragma("unroll")

namespace tilesim::probe {

PROBE_DEVICE int thread_index() { return threadIdx.x; }
PROBE_DEVICE int block_index() { return blockIdx.x; }
PROBE_DEVICE int block_threads() { return blockDim.x; }
PROBE_DEVICE void sync_block() { __syncthreads(); }
PROBE_DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor_sync(0xffffffffU, value, mask); }

PROBE_DEVICE void* shared_memory() {
  extern __shared__ __align__(128) unsigned char dynamic_smem[];
  return dynamic_smem;
}

PROBE_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts filling 16 bytes of SMEM: `bytes` from global memory, then zeros.
PROBE_DEVICE void copy_async(void* to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "r"(bytes)
               : "memory");
}

PROBE_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most kPending of this thread's latest groups are in flight.
template <int kPending>
PROBE_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Loads four 8x8 matrices. Lane l names row l % 8 of matrix l / 8.
template <bool kTranspose>
PROBE_DEVICE void load_matrices(uint32_t (&out)[4], const void* row) {
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

// c[16, 8] += a[16, 16] x b[16, 8] across the warp.
template <Dtype kDtype>
PROBE_DEVICE void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define PROBE_MMA(type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kDtype == Dtype::kFp16) {
    PROBE_MMA("f16");
  } else {
    PROBE_MMA("bf16");
  }
#undef PROBE_MMA
}

// Two elements in one word, the first in the low half.
template <Dtype kDtype>
PROBE_DEVICE uint32_t pack(float first, float second) {
  uint32_t word;
  if constexpr (kDtype == Dtype::kFp16) {
    const __half2 pair = __floats2half2_rn(first, second);
    memcpy(&word, &pair, sizeof word);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
    memcpy(&word, &pair, sizeof word);
  }
  return word;
}

template <Dtype kDtype>
PROBE_DEVICE float widen(uint16_t bits) {
  if constexpr (kDtype == Dtype::kFp16) {
    return __half2float(__ushort_as_half(bits));
  } else {
    return __uint_as_float(static_cast<uint32_t>(bits) << 16);
  }
}

// One SFU instruction.
PROBE_DEVICE float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

PROBE_DEVICE float fast_divide(float a, float b) { return __fdividef(a, b); }

// These loads skip L1, so a working set that would fit there still measures L2.
PROBE_DEVICE uint32_t load_from_l2(const uint32_t* from) { return __ldcg(from); }

PROBE_DEVICE uint32_t sum_chunk_from_l2(const void* from) {
  const uint4 chunk = __ldcg(static_cast<const uint4*>(from));
  return chunk.x + chunk.y + chunk.z + chunk.w;
}

template <class... Args>
void launch(void (*kernel)(Args...), int64_t blocks, int threads, int smem_bytes, Stream stream,
            Args... args) {
  if (blocks > INT32_MAX) throw Skip("the grid would have more than 2^31 blocks");
  const void* function = reinterpret_cast<const void*>(kernel);
  // A block gets more than 48 KiB only if its kernel opts in.
  if (smem_bytes > 48 * 1024) {
    PROBE_CUDA(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, smem_bytes));
  }
  void* pointers[] = {&args..., nullptr};
  PROBE_CUDA(cudaLaunchKernel(function, dim3(static_cast<unsigned>(blocks)), dim3(threads), pointers,
                              smem_bytes, stream));
}

}  // namespace tilesim::probe

#endif
