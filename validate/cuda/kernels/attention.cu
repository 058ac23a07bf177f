// FlashAttention and split-KV decode. One kernel serves both: a prefill tile gives each warp its own
// query rows, and a decode tile, with only 16 rows, gives each warp its own keys.
#include "kernels/footprints.hpp"
#include "kernels/tiles.cuh"

namespace tilesim::probe {
namespace {

template <int kFootprint>
struct AttentionTile {
  static constexpr int kDim = kAttentionFootprints[kFootprint].head_dim;
  static constexpr int kM = kAttentionFootprints[kFootprint].tile_m;
  static constexpr int kN = kAttentionFootprints[kFootprint].tile_n;
  static constexpr int kStages = kAttentionFootprints[kFootprint].stages;
  static constexpr int kThreads = kAttentionFootprints[kFootprint].threads;
  static constexpr int kSmemBytes = kAttentionFootprints[kFootprint].smem_bytes();
  static constexpr bool kPacked = kM == kDecodeTileM;
  static constexpr int kWarpsN = kPacked ? kThreads / kWarp : 1, kWarpsM = kThreads / kWarp / kWarpsN;
  static constexpr int kWarpM = kM / kWarpsM, kWarpN = kN / kWarpsN;
  // The epilogue stages rows in fp32. One more chunk holds the row's maximum and sum, and shifts the banks.
  static constexpr int kStagedPitch = kDim + kChunk;
  static_assert(kWarpsN * kM * kStagedPitch * 4 <= kSmemBytes, "the epilogue reuses the tiles");
};

// The query rows and key tiles of one block. Rows run over tokens and, within each, over `pack` heads.
struct Share {
  int batch, first_head, pack, first_row, rows, split;
  int first_key, steps;

  PROBE_DEVICE int token(int row) const { return (first_row + row) / pack; }
  PROBE_DEVICE int head(int row) const { return first_head + (first_row + row) % pack; }
};

PROBE_DEVICE int position(const AttentionArgs& args, int token) { return args.kv_len - args.q_len + token; }

// A token sees the keys from first_visible up to, but not including, end_visible.
PROBE_DEVICE int first_visible(const AttentionArgs& args, int token) {
  return args.window > 0 ? larger(0, position(args, token) + 1 - args.window) : 0;
}

PROBE_DEVICE int end_visible(const AttentionArgs& args, int token) {
  return args.causal ? smaller(args.kv_len, position(args, token) + 1) : args.kv_len;
}

template <class Tile>
PROBE_DEVICE Share find_share(const AttentionArgs& args, int splits) {
  Share share;
  share.pack = Tile::kPacked ? args.heads / args.kv_heads : 1;
  const int tiles = ceil_div(args.q_len * share.pack, Tile::kM), head_sets = args.heads / share.pack;
  const int tile = block_index() / splits;
  share.split = block_index() % splits;
  // The last causal tile is the longest, so it starts first.
  share.first_row = (tiles - 1 - tile % tiles) * Tile::kM;
  share.rows = smaller(Tile::kM, args.q_len * share.pack - share.first_row);
  share.first_head = tile / tiles % head_sets * share.pack;
  share.batch = tile / tiles / head_sets;

  const int first = first_visible(args, share.token(0)) / Tile::kN;
  const int end = ceil_div(end_visible(args, share.token(share.rows - 1)), Tile::kN);
  const int per_split = ceil_div(end - first, splits), start = smaller(end, first + share.split * per_split);
  share.first_key = start * Tile::kN;
  share.steps = smaller(per_split, end - start);
  return share;
}

// One warp's running softmax. Index h picks the lane's upper or lower row of each accumulator.
template <class Tile, Dtype kDtype>
struct OnlineSoftmax {
  static constexpr int kRowTiles = Tile::kWarpM / kMmaM, kKeyTiles = Tile::kWarpN / kMmaN;
  static constexpr int kDimTiles = Tile::kDim / kMmaN;
  using Scores = float[kRowTiles][kKeyTiles][4];

  float out[kRowTiles][kDimTiles][4] = {};
  float sum[kRowTiles][2] = {};  // this lane's columns only
  float maximum[kRowTiles][2];   // scaled, in base 2

  PROBE_DEVICE OnlineSoftmax() {
    PROBE_UNROLL
    for (int i = 0; i < kRowTiles; ++i) maximum[i][0] = maximum[i][1] = -INFINITY;
  }

  static PROBE_DEVICE void mask(Scores& scores, const AttentionArgs& args, const Share& share, int first_row,
                                int first_key) {
    PROBE_UNROLL
    for (int r = 0; r < 2 * kRowTiles; ++r) {
      const int token = share.token(first_row + r * 8 + lane_index() / 4);
      const int first = first_visible(args, token), end = end_visible(args, token);
      PROBE_UNROLL
      for (int c = 0; c < 2 * kKeyTiles; ++c) {
        const int key = first_key + c / 2 * kMmaN + lane_index() % 4 * 2 + c % 2;
        if (key < first || key >= end) scores[r / 2][c / 2][r % 2 * 2 + c % 2] = -INFINITY;
      }
    }
  }

  // Turns scores into weights, and rescales what earlier keys gave to the new maximum.
  PROBE_DEVICE void absorb(Scores& scores, float scale) {
    PROBE_UNROLL
    for (int r = 0; r < 2 * kRowTiles; ++r) {
      const int i = r / 2, h = r % 2;
      float top = -INFINITY;
      PROBE_UNROLL
      for (int c = 0; c < 2 * kKeyTiles; ++c) top = fmaxf(top, scores[i][c / 2][2 * h + c % 2]);
      top = fmaxf(top, shuffle_xor(top, 1));
      top = fmaxf(maximum[i][h], fmaxf(top, shuffle_xor(top, 2)) * scale);
      const float shift = finite_or_zero(top), decay = fast_exp2(maximum[i][h] - shift);
      maximum[i][h] = top;
      sum[i][h] *= decay;
      PROBE_UNROLL
      for (int c = 0; c < 2 * kKeyTiles; ++c) {
        float& score = scores[i][c / 2][2 * h + c % 2];
        score = fast_exp2(score * scale - shift);
        sum[i][h] += score;
      }
      PROBE_UNROLL
      for (int c = 0; c < 2 * kDimTiles; ++c) out[i][c / 2][2 * h + c % 2] *= decay;
    }
  }

  // Two neighbouring accumulators have the layout of one A operand, so the weights stay in registers.
  PROBE_DEVICE void add_values(const Scores& weights, SharedTile<Tile::kDim> values, int first_key) {
    PROBE_UNROLL
    for (int j = 0; j < kKeyTiles; j += 2) {
      uint32_t a[kRowTiles][4];
      PROBE_UNROLL
      for (int word = 0; word < 4 * kRowTiles; ++word) {
        const float(&pairs)[4] = weights[word / 4][j + word / 2 % 2];
        a[word / 4][word % 4] = pack<kDtype>(pairs[word % 2 * 2], pairs[word % 2 * 2 + 1]);
      }
      multiply_fragments<kDtype, true>(out, a, values, 0, first_key + j * kMmaN);
    }
  }

  PROBE_DEVICE void stage(float* rows) const {
    PROBE_UNROLL
    for (int r = 0; r < 2 * kRowTiles; ++r) {
      const int i = r / 2, h = r % 2;
      float* const row = rows + (r * 8 + lane_index() / 4) * Tile::kStagedPitch;
      PROBE_UNROLL
      for (int c = 0; c < 2 * kDimTiles; ++c) {
        row[c / 2 * kMmaN + lane_index() % 4 * 2 + c % 2] = out[i][c / 2][2 * h + c % 2];
      }
      float total = sum[i][h] + shuffle_xor(sum[i][h], 1);
      total += shuffle_xor(total, 2);
      if (lane_index() % 4 == 0) {
        row[Tile::kDim] = maximum[i][h];
        row[Tile::kDim + 1] = total;
      }
    }
  }
};

// Merges softmax results over disjoint sets of keys.
struct Merger {
  Values out = {};
  float maximum = -INFINITY, sum = 0;

  PROBE_DEVICE void add(const float* part, float part_maximum, float part_sum) {
    const Values values = *reinterpret_cast<const Values*>(part);
    const float top = fmaxf(maximum, part_maximum), shift = finite_or_zero(top);
    const float decay = fast_exp2(maximum - shift), weight = fast_exp2(part_maximum - shift);
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) out.at[i] = out.at[i] * decay + values.at[i] * weight;
    sum = sum * decay + part_sum * weight;
    maximum = top;
  }

  // A split that saw no key gives zeros, and a log-sum-exp of -inf.
  PROBE_DEVICE Values normalised() const {
    const float inverse = sum > 0 ? fast_divide(1, sum) : 0;
    Values values;
    PROBE_UNROLL
    for (int i = 0; i < kChunk; ++i) values.at[i] = out.at[i] * inverse;
    return values;
  }
};

template <class Tile, Dtype kDtype>
PROBE_DEVICE void write_rows(const float* staged, const AttentionArgs& args, const Share& share,
                             const KvSplits& splits) {
  constexpr int kChunksPerRow = Tile::kDim / kChunk;
  const int col = thread_index() % kChunksPerRow * kChunk;
  for (int row = thread_index() / kChunksPerRow; row < share.rows; row += Tile::kThreads / kChunksPerRow) {
    Merger merger;
    for (int part = 0; part < Tile::kWarpsN; ++part) {
      const float* const from = staged + (part * Tile::kM + row) * Tile::kStagedPitch;
      merger.add(from + col, from[Tile::kDim], from[Tile::kDim + 1]);
    }
    const int64_t token = int64_t{share.batch} * args.q_len + share.token(row);
    if (splits.count == 1) {
      store_values<kDtype>(element(args.out, token, share.head(row) * Tile::kDim + col), merger.normalised());
    } else {
      const int64_t slot = (token * args.heads + share.head(row)) * splits.count + share.split;
      *reinterpret_cast<Values*>(splits.out + slot * Tile::kDim + col) = merger.normalised();
      if (col == 0) splits.log_sum_exp[slot] = merger.maximum + log2f(merger.sum);
    }
  }
}

template <int kFootprint, Dtype kDtype>
PROBE_KERNEL(AttentionTile<kFootprint>::kThreads)
void attention_kernel(AttentionArgs args, KvSplits splits, float scale) {
  using Tile = AttentionTile<kFootprint>;
  using Softmax = OnlineSoftmax<Tile, kDtype>;
  using Rows = SharedTile<Tile::kDim>;
  const Share share = find_share<Tile>(args, splits.count);
  const int warp_part = warp_index() % Tile::kWarpsN;
  const int warp_m = warp_index() / Tile::kWarpsN * Tile::kWarpM, warp_n = warp_part * Tile::kWarpN;
  const int64_t kv_head =
      int64_t{share.batch} * args.kv_heads + share.first_head / (args.heads / args.kv_heads);
  // Key tiles inside this range are visible to every row of the block, and need no mask.
  const int clear_first = first_visible(args, share.token(share.rows - 1));
  const int clear_end = end_visible(args, share.token(0));

  const Rows queries{static_cast<uint16_t*>(shared_memory())};
  const auto keys = [=](int stage) {
    return Rows{queries.base + (Tile::kM + 2 * stage * Tile::kN) * Tile::kDim};
  };
  const auto values = [=](int stage) { return Rows{keys(stage).base + Tile::kN * Tile::kDim}; };
  load_tile<Tile::kM, Tile::kThreads>(queries, share.rows, Tile::kDim, [&](int first, int offset) {
    const int row = first + offset;
    return element(args.q, int64_t{share.batch} * args.q_len + share.token(row),
                   share.head(row) * Tile::kDim);
  });

  Softmax softmax;
  run_pipeline<Tile::kStages>(
      share.steps,
      [&](int step, int stage) {
        const int key = share.first_key + step * Tile::kN, left = args.kv_len - key;
        const int64_t offset = (kv_head * args.kv_len + key) * Tile::kDim;
        load_tile<Tile::kN, Tile::kThreads>(keys(stage), left, Tile::kDim,
                                            static_cast<const uint16_t*>(args.k) + offset, Tile::kDim);
        load_tile<Tile::kN, Tile::kThreads>(values(stage), left, Tile::kDim,
                                            static_cast<const uint16_t*>(args.v) + offset, Tile::kDim);
      },
      [&](int step, int stage) {
        const int key = share.first_key + step * Tile::kN;
        typename Softmax::Scores scores = {};
        multiply_tiles<kDtype, false>(scores, queries, keys(stage), warp_m, warp_n);
        if (key < clear_first || key + Tile::kN > clear_end)
          Softmax::mask(scores, args, share, warp_m, key + warp_n);
        softmax.absorb(scores, scale);
        softmax.add_values(scores, values(stage), warp_n);
      });

  auto* const staged = static_cast<float*>(shared_memory());
  softmax.stage(staged + (warp_part * Tile::kM + warp_m) * Tile::kStagedPitch);
  sync_block();
  write_rows<Tile, kDtype>(staged, args, share, splits);
}

constexpr int kCombineThreads = 128;

template <Dtype kDtype>
PROBE_KERNEL(kCombineThreads)
void combine_splits_kernel(AttentionArgs args, KvSplits splits) {
  const int64_t row = grid_thread() / (args.head_dim / kChunk);
  const int col = static_cast<int>(grid_thread() % (args.head_dim / kChunk)) * kChunk;
  if (row >= int64_t{args.batch} * args.q_len * args.heads) return;
  Merger merger;
  for (int split = 0; split < splits.count; ++split) {
    const int64_t slot = row * splits.count + split;
    merger.add(splits.out + slot * args.head_dim + col, splits.log_sum_exp[slot], 1);
  }
  store_values<kDtype>(element(args.out, row / args.heads, row % args.heads * args.head_dim + col),
                       merger.normalised());
}

template <int kFootprint, Dtype kDtype>
void launch_tiles(const AttentionArgs& args, const KvSplits& splits, Stream stream) {
  using Tile = AttentionTile<kFootprint>;
  if (args.head_dim != Tile::kDim) throw std::logic_error("this footprint is for another head_dim");
  const int pack = Tile::kPacked ? args.heads / args.kv_heads : 1;
  const int64_t tiles = int64_t{args.batch} * (args.heads / pack) * ceil_div(args.q_len * pack, Tile::kM);
  launch(attention_kernel<kFootprint, kDtype>, tiles * splits.count, Tile::kThreads, Tile::kSmemBytes, stream,
         args, splits, kLog2E / std::sqrt(static_cast<float>(Tile::kDim)));
  if (splits.count == 1) return;
  const int64_t chunks = int64_t{args.batch} * args.q_len * args.heads * (Tile::kDim / kChunk);
  launch(combine_splits_kernel<kDtype>, ceil_div(chunks, kCombineThreads), kCombineThreads, 0, stream, args,
         splits);
}

}  // namespace

void launch_flash_attention(const AttentionArgs& args, int footprint, const KvSplits& splits, Stream stream) {
  with_index<kAttentionFootprints.size()>(footprint, [&](auto index) {
    with_dtype(args.dtype, [&](auto dtype) {
      launch_tiles<decltype(index)::value, decltype(dtype)::value>(args, splits, stream);
    });
  });
}

}  // namespace tilesim::probe
