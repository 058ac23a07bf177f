#include "host/mapping.hpp"

#include <algorithm>

#include "host/errors.hpp"
#include "kernels/footprints.hpp"

namespace tilesim::probe {
namespace {

constexpr int kMaxSplits = 128;

struct Candidate {
  Choice choice;
  double blocks;
};

bool agrees(const Mapping& pinned, const Mapping& mapping) {
  const auto same = [](int pin, int value) { return pin == 0 || pin == value; };
  return same(pinned.tile_m, mapping.tile_m) && same(pinned.tile_n, mapping.tile_n) &&
         same(pinned.tile_k, mapping.tile_k) && same(pinned.stages, mapping.stages) &&
         same(pinned.split, mapping.split);
}

// Tiles one MMA high are for `skinny` problems and the others for the rest, unless a pin says otherwise.
Candidate pick(std::vector<Candidate> candidates, const Mapping& pinned, bool skinny, int rows, int cores) {
  std::erase_if(candidates, [&](const Candidate& c) { return !agrees(pinned, c.choice.mapping); });
  if (candidates.empty())
    throw Skip("no compiled kernel has this mapping; kernels/footprints.hpp lists them");
  const auto unsuited = [&](const Candidate& c) {
    return (c.choice.mapping.tile_m == kDecodeTileM) != skinny;
  };
  if (!std::all_of(candidates.begin(), candidates.end(), unsuited)) std::erase_if(candidates, unsuited);
  for (const Candidate& candidate : candidates) {
    if (candidate.blocks >= cores && candidate.choice.mapping.tile_m / 2 < rows) return candidate;
  }
  return *std::min_element(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return a.choice.mapping.tile_m < b.choice.mapping.tile_m;
  });
}

}  // namespace

Choice choose_gemm(int batch, int m, int n, const Mapping& pinned, int cores) {
  std::vector<Candidate> candidates;
  int index = 0;
  for (const GemmFootprint& tile : kGemmFootprints) {
    const Mapping mapping{tile.tile_m, tile.tile_n, tile.tile_k, tile.stages, 1};
    candidates.push_back(
        {{index++, mapping}, 1.0 * batch * ceil_div(m, tile.tile_m) * ceil_div(n, tile.tile_n)});
  }
  return pick(candidates, pinned, m <= 2 * kDecodeTileM, m, cores).choice;
}

Choice choose_attention(const AttentionShape& shape, const Mapping& pinned, int cores) {
  const int group = shape.heads / shape.kv_heads;
  std::vector<Candidate> candidates;
  for (int index = 0; index < static_cast<int>(kAttentionFootprints.size()); ++index) {
    const AttentionFootprint& tile = kAttentionFootprints[index];
    if (tile.head_dim != shape.head_dim) continue;
    const int pack = tile.tile_m == kDecodeTileM ? group : 1, head_sets = shape.heads / pack;
    const Mapping mapping{tile.tile_m, tile.tile_n, 0, tile.stages, std::min(pinned.split, kMaxSplits)};
    candidates.push_back(
        {{index, mapping}, 1.0 * shape.batch * head_sets * ceil_div(shape.q_len * pack, tile.tile_m)});
  }
  if (candidates.empty()) throw Skip("our flash attention is compiled for head_dim 64, 128 and 256");
  const bool decode = shape.q_len == 1 || shape.q_len * group <= kDecodeTileM;
  auto [choice, blocks] = pick(candidates, pinned, decode, shape.q_len, cores);
  if (choice.mapping.split == 0) {
    // Decode splits the keys until each core has two blocks, but leaves a block four steps to pipeline.
    const int keys = shape.window > 0 ? std::min(shape.window, shape.kv_len) : shape.kv_len;
    const int most = std::clamp(keys / (4 * choice.mapping.tile_n), 1, kMaxSplits);
    choice.mapping.split = decode ? std::clamp(static_cast<int>(2 * cores / blocks), 1, most) : 1;
  }
  return choice;
}

}  // namespace tilesim::probe
