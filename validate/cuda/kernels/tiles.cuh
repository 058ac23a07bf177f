// Tiles in SMEM, and the warp-level products that GEMM and attention make of them.
//
// Lane l holds, of each 16x8 accumulator, rows l / 4 and l / 4 + 8 at columns 2 (l % 4) and the next.
#pragma once

#include "kernels/chunks.cuh"

namespace tilesim::probe {

inline constexpr int kMmaM = 16, kMmaN = 8, kMmaK = 16;

// ldmatrix reads the same chunk of eight rows, which would all fall in the same banks. Permuting each
// row's chunks by its number spreads them over all 32 banks at no cost in space.
template <int kCols>
struct SharedTile {
  static_assert(kCols == 32 || kCols % 64 == 0);
  uint16_t* base;

  PROBE_DEVICE uint16_t* at(int row, int col) const {
    const int twist = kCols == 32 ? (row >> 1) & 3 : row & 7;
    return base + row * kCols + (col ^ (twist * kChunk));
  }
};

// Starts copying `rows` x `cols` elements to a tile, and zeros to the rest of it.
template <int kRows, int kThreads, int kCols, class RowStart>
PROBE_DEVICE void load_tile(SharedTile<kCols> tile, int rows, int cols, RowStart row_start) {
  constexpr int kChunksPerRow = kCols / kChunk, kRowsPerPass = kThreads / kChunksPerRow;
  static_assert(kThreads % kChunksPerRow == 0 && kRows % kRowsPerPass == 0);
  const int col = thread_index() % kChunksPerRow * kChunk;
  const int col_bytes = 2 * larger(0, smaller(kChunk, cols - col));
  PROBE_UNROLL
  for (int pass = 0; pass < kRows / kRowsPerPass; ++pass) {
    const int row = pass * kRowsPerPass + thread_index() / kChunksPerRow;
    const int bytes = row < rows ? col_bytes : 0;
    copy_async(tile.at(row, col), bytes > 0 ? row_start(row) + col : row_start(0), bytes);
  }
}

template <int kRows, int kThreads, int kCols>
PROBE_DEVICE void load_tile(SharedTile<kCols> tile, int rows, int cols, const uint16_t* origin,
                            int64_t pitch) {
  load_tile<kRows, kThreads>(tile, rows, cols, [=](int row) { return origin + row * pitch; });
}

// Runs compute(step, stage) with the loads of the next kStages - 1 steps in flight. Copies started before
// the call land with the first step. On return, SMEM is free for the epilogue.
template <int kStages, class Load, class Compute>
PROBE_DEVICE void run_pipeline(int steps, Load load, Compute compute) {
  static_assert(kStages >= 2);
  // Empty groups are committed too, so that a group's age always tells its step.
  for (int step = 0; step < kStages - 1; ++step) {
    if (step < steps) load(step, step);
    commit_copies();
  }
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<kStages - 2>();
    // Everyone's copies for this step have landed, and everyone has left the stage about to be refilled.
    sync_block();
    const int ahead = step + kStages - 1;
    if (ahead < steps) load(ahead, ahead % kStages);
    commit_copies();
    compute(step, step % kStages);
  }
  wait_for_copies<0>();
  sync_block();
}

// acc += a x b for 16 values of k. The tile holds b as [n, k], or as [k, n] if kRowsAreK.
template <Dtype kDtype, bool kRowsAreK, int kM, int kN, int kCols>
PROBE_DEVICE void multiply_fragments(float (&acc)[kM][kN][4], const uint32_t (&a)[kM][4], SharedTile<kCols> b,
                                     int first_n, int first_k) {
  const int lane = lane_index();
  PROBE_UNROLL
  for (int j = 0; j < kN; j += 2) {
    // The four matrices are the low and high k of one accumulator's columns, then of the next one's.
    const int n = first_n + j * kMmaN + lane / 16 * 8, k = first_k + lane / 8 % 2 * 8;
    uint32_t fragments[4];
    load_matrices<kRowsAreK>(fragments, kRowsAreK ? b.at(k + lane % 8, n) : b.at(n + lane % 8, k));
    PROBE_UNROLL
    for (int i = 0; i < kM; ++i) {
      mma<kDtype>(acc[i][j], a[i], fragments[0], fragments[1]);
      mma<kDtype>(acc[i][j + 1], a[i], fragments[2], fragments[3]);
    }
  }
}

// acc += a x b over the whole width of tile a, for the warp's part that starts at (first_m, first_n).
template <Dtype kDtype, bool kRowsAreK, int kM, int kN, int kDepth, int kCols>
PROBE_DEVICE void multiply_tiles(float (&acc)[kM][kN][4], SharedTile<kDepth> a, SharedTile<kCols> b,
                                 int first_m, int first_n) {
  const int lane = lane_index();
  PROBE_UNROLL
  for (int k = 0; k < kDepth; k += kMmaK) {
    uint32_t fragments[kM][4];
    PROBE_UNROLL
    for (int i = 0; i < kM; ++i) {
      load_matrices<false>(fragments[i], a.at(first_m + i * kMmaM + lane % 16, k + lane / 16 * 8));
    }
    multiply_fragments<kDtype, kRowsAreK>(acc, fragments, b, first_n, k);
  }
}

}  // namespace tilesim::probe
