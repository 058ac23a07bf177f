// A tensor-core GEMM: one output tile per block, operands through a cp.async pipeline.
#include "kernels/footprints.hpp"
#include "kernels/tiles.cuh"

namespace tilesim::probe {
namespace {

template <int kFootprint>
struct GemmTile {
  static constexpr int kM = kGemmFootprints[kFootprint].tile_m, kN = kGemmFootprints[kFootprint].tile_n;
  static constexpr int kK = kGemmFootprints[kFootprint].tile_k, kStages = kGemmFootprints[kFootprint].stages;
  static constexpr int kThreads = kGemmFootprints[kFootprint].threads;
  static constexpr int kSmemBytes = kGemmFootprints[kFootprint].smem_bytes();
  static constexpr int kWarpsM = kM == kMmaM ? 1 : 2, kWarpsN = kThreads / kWarp / kWarpsM;
  static constexpr int kWarpM = kM / kWarpsM, kWarpN = kN / kWarpsN;
  static_assert(kM * kN * kElementBytes <= kSmemBytes, "the epilogue reuses the stages");
};

// Blocks walk down bands of this many tile rows, so that one wave shares its operands in L2.
constexpr int kBand = 8;

struct TilePlace {
  int batch, head, row, col;
};

template <class Tile>
PROBE_DEVICE TilePlace place_tile(const GemmArgs& args) {
  const int tiles_m = ceil_div(args.m, Tile::kM), tiles_n = ceil_div(args.n, Tile::kN);
  const int product = block_index() / (tiles_m * tiles_n), tile = block_index() % (tiles_m * tiles_n);
  const int band_start = tile / (kBand * tiles_n) * kBand, in_band = tile % (kBand * tiles_n);
  const int height = smaller(kBand, tiles_m - band_start);
  return {product / args.heads, product % args.heads, (band_start + in_band % height) * Tile::kM,
          in_band / height * Tile::kN};
}

PROBE_DEVICE Matrix select(const BatchedMatrix& matrix, int batch, int head) {
  return {element(matrix, 0, batch * matrix.batch_stride + head * matrix.head_stride), matrix.pitch};
}

// Accumulators lie four bytes to a lane; passing through SMEM turns them into whole 16-byte stores.
template <class Tile, Dtype kDtype, int kM, int kN>
PROBE_DEVICE void store_tile(const float (&acc)[kM][kN][4], int warp_m, int warp_n, Matrix out, int rows,
                             int cols) {
  const SharedTile<Tile::kN> staged{static_cast<uint16_t*>(shared_memory())};
  PROBE_UNROLL
  for (int i = 0; i < kM; ++i) {
    PROBE_UNROLL
    for (int j = 0; j < kN; ++j) {
      const int row = warp_m + i * kMmaM + lane_index() / 4, col = warp_n + j * kMmaN + lane_index() % 4 * 2;
      *reinterpret_cast<uint32_t*>(staged.at(row, col)) = pack<kDtype>(acc[i][j][0], acc[i][j][1]);
      *reinterpret_cast<uint32_t*>(staged.at(row + 8, col)) = pack<kDtype>(acc[i][j][2], acc[i][j][3]);
    }
  }
  sync_block();
  constexpr int kChunksPerRow = Tile::kN / kChunk;
  const int col = thread_index() % kChunksPerRow * kChunk;
  for (int row = thread_index() / kChunksPerRow; row < rows; row += Tile::kThreads / kChunksPerRow) {
    if (col + kChunk <= cols) {
      copy_chunk(element(out, row, col), staged.at(row, col));
    } else {
      for (int tail = col; tail < cols; ++tail) *element(out, row, tail) = *staged.at(row, tail);
    }
  }
}

template <int kFootprint, Dtype kDtype, bool kRowsAreK>
PROBE_KERNEL(GemmTile<kFootprint>::kThreads)
void gemm_kernel(GemmArgs args) {
  using Tile = GemmTile<kFootprint>;
  using TileA = SharedTile<Tile::kK>;
  using TileB = SharedTile<kRowsAreK ? Tile::kN : Tile::kK>;
  const TilePlace place = place_tile<Tile>(args);
  const int rows = smaller(Tile::kM, args.m - place.row), cols = smaller(Tile::kN, args.n - place.col);
  const Matrix a = select(args.a, place.batch, place.head);
  const Matrix b = select(args.b, place.batch, place.head / args.group);
  const Matrix c = select(args.c, place.batch, place.head);
  const int warp_m = warp_index() / Tile::kWarpsN * Tile::kWarpM;
  const int warp_n = warp_index() % Tile::kWarpsN * Tile::kWarpN;

  auto* const smem = static_cast<uint16_t*>(shared_memory());
  const auto tile_a = [=](int stage) { return TileA{smem + stage * (Tile::kM + Tile::kN) * Tile::kK}; };
  const auto tile_b = [=](int stage) { return TileB{tile_a(stage).base + Tile::kM * Tile::kK}; };

  float acc[Tile::kWarpM / kMmaM][Tile::kWarpN / kMmaN][4] = {};
  run_pipeline<Tile::kStages>(
      ceil_div(args.k, Tile::kK),
      [&](int step, int stage) {
        const int k = step * Tile::kK, depth = args.k - k;
        load_tile<Tile::kM, Tile::kThreads>(tile_a(stage), rows, depth, element(a, place.row, k), a.pitch);
        if constexpr (kRowsAreK) {
          load_tile<Tile::kK, Tile::kThreads>(tile_b(stage), depth, cols, element(b, k, place.col), b.pitch);
        } else {
          load_tile<Tile::kN, Tile::kThreads>(tile_b(stage), cols, depth, element(b, place.col, k), b.pitch);
        }
      },
      [&](int, int stage) {
        multiply_tiles<kDtype, kRowsAreK>(acc, tile_a(stage), tile_b(stage), warp_m, warp_n);
      });
  store_tile<Tile, kDtype>(acc, warp_m, warp_n, {element(c, place.row, place.col), c.pitch}, rows, cols);
}

template <int kFootprint, bool kRowsAreK>
void launch_tiles(const GemmArgs& args, Stream stream) {
  using Tile = GemmTile<kFootprint>;
  const int64_t blocks =
      int64_t{args.batch} * args.heads * ceil_div(args.m, Tile::kM) * ceil_div(args.n, Tile::kN);
  with_dtype(args.dtype, [&](auto dtype) {
    launch(gemm_kernel<kFootprint, decltype(dtype)::value, kRowsAreK>, blocks, Tile::kThreads,
           Tile::kSmemBytes, stream, args);
  });
}

}  // namespace

void launch_gemm(const GemmArgs& args, int footprint, Stream stream) {
  with_index<kGemmFootprints.size()>(
      footprint, [&](auto index) { launch_tiles<decltype(index)::value, false>(args, stream); });
}

void launch_values_gemm(const GemmArgs& args, Stream stream) {
  launch_tiles<kValuesGemm, true>(args, stream);
}

}  // namespace tilesim::probe
