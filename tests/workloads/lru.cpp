// The fast model and `steps` against plain LRU caches of tiles, fed with a kernel's accesses in launch order.
// The oracle takes only the mapping and the occupancy from the simulator.
#include <list>
#include <map>
#include <unordered_map>

#include "running.hpp"
#include "workloads/ops/gemm/gemm.hpp"

namespace tilesim {
namespace {

// Every written tile is written once, so it costs one write-back, now or after the kernel.
class TileCache {
 public:
  explicit TileCache(const Device& device, std::size_t level = 0)
      : room_(device.hardware.shared_levels()[level].capacity.value * device.profile.cache_usable) {
    if (level + 1 < device.hardware.caches()) next_ = std::make_unique<TileCache>(device, level + 1);
  }

  void touch(Count tensor, Count row, Count col, double bytes) {
    const Count key = (tensor << 56) + (row << 28) + col;
    if (const auto found = places_.find(key); found != places_.end()) {
      order_.splice(order_.begin(), order_, found->second);
      return;
    }
    traffic_ += bytes;
    if (next_) next_->touch(tensor, row, col, bytes);
    places_[key] = order_.emplace(order_.begin(), key, bytes);
    for (room_ -= bytes; room_ < 0; order_.pop_back()) {
      room_ += order_.back().second;
      places_.erase(order_.back().first);
    }
  }
  double traffic() const { return next_ ? next_->traffic() : traffic_; }

 private:
  std::list<std::pair<Count, double>> order_;
  std::unordered_map<Count, decltype(order_)::iterator> places_;
  double room_;
  double traffic_ = 0;
  std::unique_ptr<TileCache> next_;  // sees the misses
};

// 16-bit bytes of tile `index` along a side of `extent`, times `other` elements.
double tile_bytes(Count index, Count tile, Count extent, Count other) {
  return 2 * product(std::min(tile, extent - index * tile), other);
}

// Bands of tile rows, each column by column. The blocks of a wave step through k together.
double gemm_by_lru(const Simulated& ran) {
  constexpr Count kDepth = 128;  // several steps at once, which is still small beside the cache
  const Mapping& tile = ran.kernel().mapping;
  const auto& shape = ran.timed_op().attributes.as<Gemm>();
  const Count rows = ceil_div(shape.m, tile.tile_m);
  std::vector<std::pair<Count, Count>> blocks;
  for (Count band = 0; band < rows; band += tile.raster) {
    for (Count col = 0; col * tile.tile_n < shape.n; ++col) {
      for (Count row = band; row < std::min(rows, band + tile.raster); ++row) blocks.emplace_back(row, col);
    }
  }
  TileCache cache(ran.setup.device);
  const auto resident = static_cast<std::size_t>(ran.hardware().cores * ran.kernel().occupancy.blocks);
  for (std::size_t first = 0; first < blocks.size(); first += resident) {
    const auto wave = std::span(blocks).subspan(first, std::min(resident, blocks.size() - first));
    for (Count step = 0; step * kDepth < shape.k; ++step) {
      const Count depth = std::min(kDepth, shape.k - step * kDepth);
      for (const auto& [row, col] : wave) {
        cache.touch(0, row, step, tile_bytes(row, tile.tile_m, shape.m, depth));
        cache.touch(1, col, step, tile_bytes(col, tile.tile_n, shape.n, depth));
      }
    }
    for (const auto& [row, col] : wave) {
      const Count width = std::min(tile.tile_n, shape.n - col * tile.tile_n);
      cache.touch(2, row, col, tile_bytes(row, tile.tile_m, shape.m, width));
    }
  }
  return cache.traffic();
}

// Causal prefill, head by head. Each resident block takes one key tile a turn, and is replaced when it ends.
double attention_by_lru(const Simulated& ran) {
  const Mapping& tile = ran.kernel().mapping;
  const auto& shape = ran.timed_op().attributes.as<Attention>();
  const Sequences& batch = shape.sequences.front();
  const FlashLibrary& library = ran.setup.stack.flash[FlashKind::prefill];
  const Count group = shape.heads / shape.kv_heads;
  const Count packed = library.packing == Packing::always ? group : 1;
  const Count rows = batch.q_len * packed;
  const Count tiles = ceil_div(rows, tile.tile_m);
  const Count blocks = batch.count * shape.heads / packed * tiles;
  struct Slot {
    Count block = -1;
    Count step = 0;
  };
  std::vector<Slot> slots(static_cast<std::size_t>(ran.hardware().cores * ran.kernel().occupancy.blocks));
  TileCache cache(ran.setup.device);
  for (Count launched = 0, ended = 0; ended < blocks;) {
    for (Slot& slot : slots) {
      if (slot.block < 0 && launched < blocks) slot = {launched++, 0};
      if (slot.block < 0) continue;
      const Count head = slot.block / tiles;
      const Count index = slot.block % tiles;
      const double queries = tile_bytes(index, tile.tile_m, rows, shape.head_dim);
      if (slot.step == 0) cache.touch(0, head, index, queries);
      cache.touch(1, head * packed / group, slot.step,
                  tile_bytes(slot.step, tile.tile_n, batch.kv_len, 2 * shape.head_dim));
      if (++slot.step * tile.tile_n < ceil_div(std::min(rows, (index + 1) * tile.tile_m), packed)) continue;
      cache.touch(2, head, index, queries);
      slot.block = -1;
      ++ended;
    }
  }
  return cache.traffic();
}

// Caches from a T4's 4 MiB to a B200's size. In the large ones, most shapes miss only once. The oracle's
// blocks never drift and its hits do not fade, so single cases differ.
template <class Shape>
void check_against_lru(const Shape& shape, double (*oracle)(const Simulated&)) {
  constexpr int kCases = 96;
  for (const std::uint32_t seed : seeds(1)) {
    Draws draws(seed);
    std::map<std::string, double> errors;
    int refetching = 0;
    for (int i = 0; i < kCases; ++i) {
      const std::string line = fmt::format("{} hw={} l2.capacity={}MiB", shape(draws),
                                           kGenerations[i / 6 % kGenerations.size()], 4 << i % 6);
      const Simulated fast = simulate_words(line);
      const double expected = oracle(fast);
      errors["folded"] += 100 * std::abs(std::log(fast.hbm() / expected)) / kCases;
      errors["steps"] += 100 * std::abs(std::log(sim_of("{} detail=steps", line).hbm() / expected)) / kCases;
      refetching += expected > 1.2 * fast.total().compulsory.value ? 1 : 0;
    }
    CAPTURE(seed);
    CHECK(errors["folded"] <= 10);
    CHECK(errors["steps"] <= 15);
    CHECK(refetching >= 3);
  }
}

}  // namespace

TEST_CASE("a GEMM's HBM traffic follows a plain LRU's") {
  const auto shape = [](Draws& draws) {
    const Count m = draws.size(128, 8192);
    const Count n = 64 * draws.size(16, 128);
    return fmt::format("gemm m={} n={} k={} split=1 stream_k=off", m, n, 64 * draws.size(16, 128));
  };
  check_against_lru(shape, gemm_by_lru);
}

TEST_CASE("attention's HBM traffic follows a plain LRU's") {
  const auto shape = [](Draws& draws) {
    const Count length = draws.size(2048, 24576);
    const Count kv_heads = draws.one_of({1, 2});
    return fmt::format(
        "attention q_len={0} kv_len={0} heads={1} kv_heads={2} head_dim=128 split=1 "
        "stack.prefill.longest_first=off",
        length, kv_heads * draws.one_of({1, 4}), kv_heads);
  };
  check_against_lru(shape, attention_by_lru);
}

TEST_CASE("behind an L3, a GEMM's HBM traffic is within 10% of a two-level LRU's on average") {
  constexpr int kCases = 24;
  Draws draws(5);
  double error = 0;
  int spared = 0;
  int refetching = 0;
  for (int i = 0; i < kCases; ++i) {
    const Count m = draws.size(2048, 8192);
    const Count n = 64 * draws.size(64, 256);
    const Simulated ran = sim_of(
        "gemm m={} n={} k={} split=1 stream_k=off hw={}/hardware/h100-l3.toml l2.capacity=8MiB "
        "l3.capacity={}MiB",
        m, n, 64 * draws.size(64, 256), TILESIM_EXAMPLES, 32 << i % 6);
    const double expected = gemm_by_lru(ran);
    error += 100 * std::abs(ran.hbm() / expected - 1) / kCases;
    spared += expected < 0.7 * ran.total().traffic(3).value ? 1 : 0;
    refetching += expected > 1.2 * ran.total().compulsory.value ? 1 : 0;
  }
  CHECK(error <= 10);
  CHECK(spared >= 4);
  CHECK(refetching >= 4);
}

TEST_CASE("a warm cache spares HBM only what fits in it") {
  const auto reads = [](int rows, const char* cache) {
    return sim_of("add hw=a100 rows={} cols=4096 cache={}", rows, cache).hbm_reads();
  };
  CHECK(reads(64, "cold") == Approx(2 * 64 * 4096 * 2));
  CHECK(reads(64, "warm") < 0.01 * reads(64, "cold"));
  CHECK(reads(65536, "warm") == within(1, reads(65536, "cold")));
}

}  // namespace tilesim
