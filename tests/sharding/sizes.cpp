// What is split and what is copied, to the byte.
#include <numeric>

#include "running.hpp"
#include "workloads/ops/moe/routing.hpp"

namespace tilesim {

TEST_CASE("tensor parallelism copies the norms, and splits the embedding and head by vocabulary") {
  CHECK(sim_of("step model=llama-3.1-70b hw=h100 tp=8").capacity().use.weights.value == 17'640'734'720);
}

TEST_CASE("a KV head is never cut") {
  for (const auto& [tp, bytes] :
       {std::pair{1, 98'304}, {2, 49'152}, {4, 24'576}, {8, 24'576}, {16, 24'576}}) {
    CAPTURE(tp);
    const Simulated step = sim_of("step model=qwen3-30b-a3b hw=h100 phase=decode seq=1000 tp={}", tp);
    CHECK(step.capacity().use.kv_cache.value == 1000 * bytes);
  }
}

TEST_CASE("every tensor shard stores and reads the whole latent cache") {
  constexpr double kCache = 2'302'672'896;
  for (const int tp : {1, 4, 16}) {
    CAPTURE(tp);
    const Simulated step = sim_of("step model=deepseek-v3 hw=h100 phase=decode batch=8 seq=4096 tp={}", tp);
    CHECK(step.capacity().use.kv_cache.value == kCache);
    CHECK(step.op("attention").metrics.reads[3].value >= kCache);
  }
}

TEST_CASE("expert parallelism spreads the experts and nothing else") {
  CHECK(sim_of("step model=qwen3-30b-a3b hw=h100 dp=8 ep=8").capacity().use.weights.value == 10'329'944'064);
  // Within a replica, it only changes the way that the experts are cut.
  const auto weights = [](int ep) {
    return sim_of("step model=mixtral-8x7b hw=h100 tp=8 ep={}", ep).capacity().use.weights.value;
  };
  CHECK(weights(2) == weights(1));
  CHECK(weights(8) == weights(1));
}

TEST_CASE("fit is judged for each device") {
  const auto step = [](int tp, const char* memory) {
    return sim_of(
        "step model=llama-3.1-70b hw=h100 phase=decode seq=4096 tp={} hbm.capacity={} memory_reserve=0", tp,
        memory);
  };
  CHECK_FALSE(step(1, "80GB").capacity().fits);
  CHECK(step(2, "80GB").max_batch() == 14);
  CHECK(step(2, "80GiB").max_batch() == 22);
  const char* replicas =
      "step model=llama-3.1-70b hw=h100 phase=decode seq=4096 tp=2 dp=3 batch=3 hbm.capacity=80GiB "
      "memory_reserve=0";
  CHECK(simulate_words(replicas).max_batch() == 3 * 22);
}

TEST_CASE("a pipeline's fit is that of its largest stage, which holds the whole batch's cache") {
  const Capacity four = sim_of("step model=llama-3.1-8b hw=h100 phase=decode batch=8 pp=4").capacity();
  CHECK(four.use.weights.value == 4'540'473'344);
  CHECK(four.use.kv_cache.value == 8 * 1024 * 131'072.0 / 4);
  // A tied head is a second copy of the embedding.
  const Model tied = load_model("llama-3.2-1b");
  const double table = 2 * product(tied.vocab, tied.hidden);
  const double whole = sim_of("step model=llama-3.2-1b hw=h100").capacity().use.weights.value;
  const double norm = 2 * as_double(tied.hidden);
  CHECK(sim_of("step model=llama-3.2-1b hw=h100 pp=2").capacity().use.weights.value ==
        (whole - table - norm) / 2 + table + norm);
}

TEST_CASE("an all-reduce may hold 2^32 bytes") {
  const Simulated step = sim_of("step model=llama-3.1-70b hw=a100 batch=32 seq=8192 tp=8");
  const OpResult& reduce = step.op("ffn_all_reduce");
  CHECK(reduce.count == 80);
  CHECK(reduce.metrics.compulsory.value == 80 * 2 * 0x1p32);
  CHECK(reduce.metrics.sent.value == 80 * 7'516'192'768.0);
}

TEST_CASE("expert traffic does not grow with the cluster") {
  for (const int devices : {16, 64, 128}) {
    CAPTURE(devices);
    const Simulated layer =
        sim_of("layer model=deepseek-v3 hw=h100 phase=decode routing=balanced batch={} dp={} ep={}",
               32 * devices, devices, devices);
    // Each of 32 x 8 copies goes in FP8 with its scales, and returns in 16 bits.
    CHECK(layer.total().sent.value == within(1e-7, 256 * (7392.0 + 14336) * (devices - 1) / devices));
  }
}

TEST_CASE("the devices together do one device's products") {
  const char* dense = "step model=llama-3-8b hw=h100 batch=8 seq=512";
  CHECK(8 * sim_of("{} tp=4 dp=2", dense).total().flops.value == simulate_words(dense).total().flops.value);
  const char* sparse = "layer model=mixtral-8x7b hw=h100 batch=8 seq=512 routing=balanced";
  const double experts = simulate_words(sparse).op("experts").metrics.flops.value;
  for (const char* layout :
       {"tp=8", "tp=8 ep=4", "tp=8 ep=8", "tp=2 dp=4 ep=4", "tp=2 dp=4 ep=8", "dp=8 ep=2"}) {
    CAPTURE(layout);
    CHECK(8 * sim_of("{} {}", sparse, layout).op("experts").metrics.flops.value == experts);
  }
}

TEST_CASE("shares of a batch hold every sequence once, and the first is the largest") {
  Draws draws(5);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Sequences> batch(static_cast<std::size_t>(draws.size(1, 6)));
    for (Sequences& equal : batch) {
      equal.count = draws.size(1, 9);
      equal.q_len = equal.kv_len = draws.size(1, 999);
    }
    const Count parts = draws.size(1, 12);
    Count tokens = 0;
    for (Count part = 0; part < parts; ++part) {
      const Count own = tokens_in(share_of(batch, parts, part));
      REQUIRE(own <= tokens_in(share_of(batch, parts, 0)));
      tokens += own;
    }
    REQUIRE(tokens == tokens_in(batch));
  }
}

TEST_CASE("the busiest device's pairs agree with tokens routed at random") {
  std::mt19937 bits(3);
  for (const Moe& moe : {Moe{.tokens = 1, .experts = 8, .top_k = 2, .ep = 8},
                         Moe{.tokens = 64, .experts = 128, .top_k = 8, .ep = 8},
                         Moe{.tokens = 512, .experts = 256, .top_k = 8, .ep = 64}}) {
    constexpr int kTrials = 60;
    std::vector<Count> experts(static_cast<std::size_t>(moe.experts));
    std::iota(experts.begin(), experts.end(), 0);
    double busiest = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<int> loads(static_cast<std::size_t>(moe.ep));
      for (Count token = 0; token < moe.tokens; ++token) {
        for (std::size_t pick = 0; pick < static_cast<std::size_t>(moe.top_k); ++pick) {
          std::swap(experts[pick], experts[pick + bits() % (experts.size() - pick)]);
          ++loads[static_cast<std::size_t>(experts[pick] % moe.ep)];
        }
      }
      busiest += std::ranges::max(loads);
    }
    CHECK(as_double(busiest_pairs(moe)) == within(4, busiest / kTrials));
  }
}

}  // namespace tilesim
