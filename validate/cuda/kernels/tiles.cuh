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
    return base + row * kCols + (col & ~63) + ((col & 63) ^ (twist * kChunk));
  }

  // The pattern repeats every eight rows. Stepping by such blocks lets addresses differ by constants, which
  // spares the registers that the accumulators need.
  PROBE_DEVICE SharedTile from_row(int multiple_of_eight) const { return {base + multiple_of_eight * kCols}; }
};

// Starts copying `rows` x `cols` elements to a tile, and zeros to the rest of it. A thread's rows lie
// `offset` below its first one, and start at row_start(first, offset).
template <int kRows, int kThreads, int kCols, class RowStart>
PROBE_DEVICE void load_tile(SharedTile<kCols> tile, int rows, int cols, RowStart row_start) {
  constexpr int kChunksPerRow = kCols / kChunk, kRowsPerPass = kThreads / kChunksPerRow;
  static_assert(kThreads % kChunksPerRow == 0 && kRows % kRowsPerPass == 0);
  const int first = thread_index() / kChunksPerRow, col = thread_index() % kChunksPerRow * kChunk;
  const int bytes = 2 * larger(0, smaller(kChunk, cols - col)), rows_left = rows - first;
  PROBE_UNROLL
  for (int offset = 0; offset < kRows; offset += kRowsPerPass) {
    // A copy of no bytes reads nothing, so its address may lie outside the matrix.
    copy_async(tile.from_row(offset / 8 * 8).at(first + offset % 8, col), row_start(first, offset) + col,
               offset < rows_left ? bytes : 0);
  }
}

template <int kRows, int kThreads, int kCols>
PROBE_DEVICE void load_tile(SharedTile<kCols> tile, int rows, int cols, const uint16_t* origin,
                            int64_t pitch) {
  load_tile<kRows, kThreads>(tile, rows, cols,
                             [=](int first, int offset) { return origin + first * pitch + offset * pitch; });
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
    const int n = first_n + j * kMmaN;
    uint32_t fragments[4];
    load_matrices<kRowsAreK>(
        fragments, kRowsAreK ? b.from_row(first_k).at(lane % 16, n + lane / 16 * 8)
                             : b.from_row(n).at(lane / 16 * 8 + lane % 8, first_k + lane / 8 % 2 * 8));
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
      load_matrices<false>(fragments[i], a.from_row(first_m + i * kMmaM).at(lane % 16, k + lane / 16 * 8));
    }
    multiply_fragments<kDtype, kRowsAreK>(acc, fragments, b, first_n, k);
  }
}

}  // namespace tilesim::probe
