// Every compiled configuration of the probe's GEMM and attention kernels, and what its launch asks for.
// Plain C++, so that the simulator's tests can compare their own assumptions with it.
#pragma once

#include <array>

namespace tilesim::probe {

// Both kernels take fp16 or bf16. Tiles are swizzled, not padded, and neither has static SMEM.
inline constexpr int kElementBytes = 2;

struct GemmFootprint {
  int tile_m, tile_n, tile_k, stages, threads;

  // The epilogue stages the output tile in the same memory.
  constexpr int smem_bytes() const { return stages * (tile_m + tile_n) * tile_k * kElementBytes; }
};

struct AttentionFootprint {
  int head_dim;
  int tile_m;  // query rows
  int tile_n;  // key rows
  int stages, threads;

  // One query tile, and a key and a value tile per stage. The epilogue reuses them.
  constexpr int smem_bytes() const {
    return (tile_m * head_dim + stages * 2 * tile_n * head_dim) * kElementBytes;
  }
};

// The decode kernel stacks the query heads that share a KV head as the rows of one MMA.
inline constexpr int kDecodeTileM = 16;

// All fit the 99 KiB that a block may have on sm86, sm89 and sm120. Larger tiles come first.
inline constexpr std::array<GemmFootprint, 6> kGemmFootprints{{
    {128, 256, 32, 3, 256},
    {128, 128, 32, 4, 128},
    {128, 128, 32, 2, 128},
    {128, 128, 64, 3, 128},
    {64, 64, 64, 4, 128},
    {16, 64, 64, 4, 128},
}};

inline constexpr std::array<AttentionFootprint, 8> kAttentionFootprints{{
    {64, 128, 64, 2, 128},
    {64, kDecodeTileM, 64, 3, 128},
    {128, 128, 64, 2, 128},
    {128, 64, 64, 2, 128},
    {128, 64, 32, 3, 128},
    {128, kDecodeTileM, 64, 2, 128},
    {256, 64, 32, 2, 128},
    {256, kDecodeTileM, 32, 2, 64},
}};

// Standard attention's two products, as indices into kGemmFootprints.
inline constexpr int kScoresGemm = 1;
inline constexpr int kValuesGemm = 4;

}  // namespace tilesim::probe
