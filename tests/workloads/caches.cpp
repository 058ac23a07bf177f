// The caches: closed forms at every level of detail, and the fast model against the real state of `steps`.
#include <functional>

#include "running.hpp"

namespace tilesim {
namespace {

constexpr std::array kDetails{"folded", "blocks", "steps"};

// Where a cache is just about large enough, whether blocks stay in step is chaotic, and traffic falls tenfold
// within a doubling of its size. A few such cases are off by more than a factor of two.
void check_against_steps(int cases, const std::function<std::string(Draws&)>& shape) {
  for (const std::uint32_t seed : seeds(1)) {
    Draws draws(seed);
    double error = 0;
    int refetching = 0;
    std::vector<std::string> wide;
    for (int i = 0; i < cases; ++i) {
      const std::string words = shape(draws);
      const std::string line = fmt::format("{} hw={} l2.capacity={}KiB", words,
                                           kGenerations[i % kGenerations.size()], draws.size(64, 1 << 20));
      const Simulated real = sim_of("{} detail=steps", line);
      const double ratio = simulate_words(line).hbm() / real.hbm();
      error += 100 * std::abs(ratio - 1) / cases;
      refetching += real.hbm() > 2 * real.total().compulsory.value ? 1 : 0;
      if (ratio > 2 || ratio < 0.5) wide.push_back(fmt::format("{:.2f}: {}", ratio, line));
    }
    INFO("seed " << seed << ": mean " << error << "%, and beyond a factor of two:\n" << join(wide, "\n"));
    CHECK(error <= 10);
    CHECK(std::ssize(wide) * 25 <= cases);
    CHECK(refetching * 20 >= cases);
  }
}

}  // namespace

TEST_CASE("a GEMM's HBM traffic at folded follows that at steps") {
  check_against_steps(600, [](Draws& draws) { return draws.gemm(8192); });
}

TEST_CASE("attention's HBM traffic at folded follows that at steps") {
  check_against_steps(600, [](Draws& draws) {
    const double lot = draws.unit();
    if (lot < 0.25) return draws.decode(8192);
    return draws.prefill(8192) + (lot < 0.4 ? " causal=0" : lot < 0.55 ? " window=1024" : "");
  });
}

TEST_CASE("the experts' HBM traffic at folded follows that at steps") {
  check_against_steps(100, [](Draws& draws) {
    const Count tokens = draws.size(8, 4096);
    const Count experts = draws.one_of({8, 64});
    return fmt::format("moe tokens={} hidden=2048 intermediate={} experts={} top_k={}", tokens,
                       256 * draws.size(2, 8), experts, experts == 8 ? 2 : 6);
  });
}

TEST_CASE("an L2 with no room has no hits, and costs time") {
  for (const char* work :
       {"gemm m=4096 n=4096 k=4096", "attention q_len=8192 kv_len=8192 heads=8 kv_heads=2 head_dim=128"}) {
    for (const char* detail : kDetails) {
      CAPTURE(work, detail);
      const Simulated tiny = sim_of("{} hw=h100 l2.capacity=1KiB detail={}", work, detail);
      CHECK(tiny.hbm() == within(3, tiny.l2()));
      CHECK(tiny.bound() == "hbm");
      CHECK(tiny.us() > 1.2 * sim_of("{} hw=h100 detail={}", work, detail).us());
    }
  }
}

TEST_CASE("an L2 that holds everything fetches each byte once") {
  Draws draws(4);
  for (int i = 0; i < 40; ++i) {
    const std::string work = i % 2 == 0 ? draws.gemm(2048) + " split=1" : draws.prefill(2048) + " split=1";
    for (const char* detail : kDetails) {
      CAPTURE(work, detail);
      const Simulated ran = sim_of("{} hw={} l2.capacity=1GiB launch=kernel detail={}", work,
                                   kGenerations[i / 2 % kGenerations.size()], detail);
      const double inputs = (ran.total().compulsory - ran.timed_op().writes[0].bytes).value;
      // The longest class of causal tiles is a mean, and stops a little short of the last keys.
      CHECK(ran.hbm_reads() == within(3, inputs));
      CHECK(ran.hbm_writes() == 0);
    }
  }
}

TEST_CASE("keys that outgrow L2 are fetched again by every wave") {
  for (const char* detail : kDetails) {
    const auto reads = [&](const char* l2) {
      return sim_of(
                 "attention hw=h100 q_len=32768 kv_len=32768 heads=1 head_dim=128 causal=0 split=1 "
                 "l2.capacity={} detail={}",
                 l2, detail)
          .hbm_reads();
    };
    // Its 256 blocks are two waves, and its keys and values 16 MiB.
    CHECK(reads("256MiB") == within(1, 24 * 0x1p20));
    CHECK(reads("12MiB") == within(3, 40 * 0x1p20));
  }
}

TEST_CASE("a small L2 changes the tile, and a large one the raster") {
  const auto mapping = [](const char* l2) {
    return sim_of("gemm hw=h100 m=8192 n=8192 k=8192 l2.capacity={}", l2).kernel().mapping;
  };
  const Mapping usual = mapping("40MiB");
  const Mapping starved = mapping("128KiB");
  CHECK(std::tie(starved.tile_m, starved.tile_n) != std::tie(usual.tile_m, usual.tile_n));

  // A band of 16 tiles is 32 MiB of the left operand. Where L2 keeps that, it beats the square wave.
  const auto product_with = [](const char* words) {
    return sim_of("gemm hw=l40s hbm.bandwidth=x0.25 m=8192 n=8192 k=4096 tile_m=256 tile_n=128 {}", words);
  };
  const Count square = product_with("l2.capacity=8MiB").kernel().mapping.raster;
  const Simulated roomy = product_with("l2.capacity=64MiB");
  CHECK(roomy.kernel().mapping.raster > square);
  CHECK(roomy.hbm() < 0.9 * product_with(fmt::format("l2.capacity=64MiB raster={}", square).c_str()).hbm());
}

TEST_CASE("dirty lines stay until they are evicted") {
  constexpr double kRow = 2 * 4096;
  for (const char* detail : kDetails) {
    CAPTURE(detail);
    const auto written = [&](int rows, const char* launch) {
      return sim_of(
                 "gelu hw=a100 rows={} cols=4096 launch={} l2.capacity=40MB profile.cache.usable=1 detail={}",
                 rows, launch, detail)
          .hbm_writes();
    };
    // Alone, it leaves the cache half full of its output.
    CHECK(written(512, "kernel") == 0);
    CHECK(written(16384, "kernel") == within(2, 16384 * kRow - 20e6));
    // In a steady state it pushes out as much as it leaves.
    CHECK(written(512, "graph") == within(2, 512 * kRow));
    CHECK(written(16384, "graph") == within(2, 16384 * kRow));
  }
}

TEST_CASE("in a layer, the kernel that streams weights pays for the small writes before it") {
  const Simulated ran = sim_of("layer model=llama-3-8b hw=h100 phase=decode batch=64 seq=1024");
  const std::size_t hbm = ran.hardware().main_level();
  double small_kernels = 0;
  for (const OpResult& op : ran.ops())
    small_kernels += op.metrics.compulsory < Bytes{8e6} ? op.metrics.writes[hbm].value : 0;
  CHECK(ran.hbm_writes() > 4e6);
  CHECK(small_kernels < 0.05 * ran.hbm_writes());
}

TEST_CASE("pinned data and tiers take their shares at steps too") {
  for (const char* words : {"hardware/h100-l3.toml place=weights=l3:0.5",
                            "hardware/h100-host.toml place=weights=host:0.25 prefetch=0B"}) {
    const auto at = [&](const char* detail) {
      return sim_of("layer model=llama-3-8b phase=decode batch=8 seq=512 detail={} hw={}/{}", detail,
                    TILESIM_EXAMPLES, words)
          .total();
    };
    const Metrics fast = at("folded");
    const Metrics real = at("steps");
    CAPTURE(words);
    for (const std::size_t level : {3, 4})
      CHECK(real.reads[level].value == within(3, fast.reads[level].value));
    CHECK(real.time.value == within(10, fast.time.value));
  }
}

}  // namespace tilesim
