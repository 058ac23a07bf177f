// Mappings: padding, pins, and how the choice follows the hardware.
#include "../../validate/cuda/kernels/footprints.hpp"
#include "running.hpp"

namespace tilesim {

TEST_CASE("tiles that do not divide the shape are padded") {
  const Simulated gemm = sim_of("gemm hw=a100 m=129 n=50257 k=768 tile_m=128 tile_n=128");
  CHECK(gemm.kernel().blocks == 786);
  CHECK(gemm.total().flops.value == 9958123008);
  CHECK(gemm.total().issued_flops.value == 19780337664);
}

TEST_CASE("one row too many costs a whole wave of tiles") {
  const auto time = [](int m) {
    return sim_of(
               "gemm hw=a100 m={} n=27648 k=4096 tile_m=128 tile_n=256 split=1 clock_mhz=900 launch=kernel",
               m)
        .us();
  };
  CHECK(time(129) == within(15, time(256)));
  CHECK(time(129) > 1.4 * time(128));
}

TEST_CASE("a tile or a head smaller than the matrix instruction pays for all of it") {
  const Simulated gemm = sim_of("gemm hw=a100 m=4 n=4 k=4 tile_m=4 tile_n=4 tile_k=4");
  CHECK(gemm.total().issued_flops.value == 2 * 16 * 8 * 16);
  const auto issued = [](int head_dim) {
    return sim_of("attention hw=a100 q_len=1024 kv_len=1024 heads=8 head_dim={} tile_m=64 tile_n=64",
                  head_dim)
        .total()
        .issued_flops.value;
  };
  CHECK(issued(72) == issued(80));
  CHECK(issued(72) > issued(64));
}

TEST_CASE("tiles shrink with SMEM, until one instruction's does not fit") {
  for (const char* shape :
       {"gemm m=4096 n=4096 k=4096", "attention q_len=2048 kv_len=2048 heads=32 head_dim=128"}) {
    for (const char* hardware : {"a100", "h100"}) {
      CAPTURE(shape, hardware);
      const Simulated whole = sim_of("{} hw={}", shape, hardware);
      for (const int kibibytes : {96, 48, 24}) {
        const Simulated less = sim_of("{} hw={} smem.capacity={}KiB", shape, hardware, kibibytes);
        CHECK(less.kernel().footprint.smem.value <= kibibytes * 1024);
        if (kibibytes == 24) CHECK(less.us() > whole.us());
      }
      CHECK_THROWS_WITH(sim_of("{} hw={} smem.capacity=1.25KiB", shape, hardware),
                        Says("no tile fits") && Says("SMEM"));
    }
  }
}

TEST_CASE("a pinned mapping is the one that runs") {
  const Simulated gemm = sim_of(
      "gemm hw=h100 m=1000 n=2048 k=4096 tile_m=64 tile_n=128 tile_k=32 stages=3 split=2 cluster=2 raster=4");
  CHECK(gemm.kernel().mapping == Mapping{64, 128, 32, 3, 2, 2, 4, false});
  CHECK(gemm.kernel().blocks == 16 * 16 * 2);

  const Simulated attention = sim_of(
      "attention hw=a100 q_len=1 kv_len=4096 heads=8 head_dim=128 tile_m=16 tile_n=32 stages=3 split=4");
  CHECK(describe(attention.kernel().mapping) == "16x32, 3 stages, split 4");
  CHECK(attention.kernel().blocks == 8 * 4);
}

TEST_CASE("a pin in a model reaches its own operator alone") {
  const Simulated free = sim_of("layer model=llama-3-8b hw=a100 seq=2048");
  const Simulated pinned = sim_of("layer model=llama-3-8b hw=a100 seq=2048 map.o_proj.tile_m=16");
  CHECK(pinned.op("o_proj").mapping.tile_m == 16);
  CHECK(pinned.op("o_proj").metrics.time.value > free.op("o_proj").metrics.time.value);
  CHECK(pinned.op("qkv_proj").mapping == free.op("qkv_proj").mapping);
}

TEST_CASE("a pin that cannot hold is refused with its cause") {
  CHECK_THROWS_WITH(sim_of("gemm hw=a100 m=512 n=512 k=512 tile_m=128 tile_n=128 tile_k=128 stages=8"),
                    Says("SMEM"));
  CHECK_THROWS_WITH(sim_of("gemm hw=a100 m=512 n=512 k=512 cluster=2"), Says("multicast"));
  CHECK_THROWS_WITH(sim_of("layer model=llama-3-8b hw=a100 map.o_prj.tile_m=16"),
                    Says("did you mean 'o_proj'"));
  CHECK_THROWS_WITH(sim_of("layer model=llama-3-8b hw=a100 map.activation.tile_m=16"), Says("no mapping"));
}

TEST_CASE("work too small to fill the cores is split along k, or along the keys") {
  for (const char* shape :
       {"gemm m=16 n=256 k=65536", "attention q_len=1 kv_len=65536 heads=8 kv_heads=1 head_dim=128"}) {
    for (const char* hardware : kGenerations) {
      CAPTURE(shape, hardware);
      const Simulated chosen = sim_of("{} hw={}", shape, hardware);
      CHECK(chosen.kernel().mapping.split > 1);
      CHECK(chosen.us() < sim_of("{} hw={} split=1", shape, hardware).us() * 0.75);
    }
  }
}

TEST_CASE("masked tiles are skipped") {
  const auto issued = [](const char* mask) {
    return sim_of("attention hw=a100 q_len=16384 kv_len=16384 heads=8 head_dim=128 {}", mask)
        .total()
        .issued_flops;
  };
  CHECK(issued("causal=1") / issued("causal=0") == within(3, 0.5));
  CHECK(issued("window=2048") / issued("causal=0") == within(10, 0.125));
}

TEST_CASE("a capability that is switched off changes the kernel") {
  const auto gemm = [](const char* more) { return sim_of("gemm m=8192 n=8192 k=8192 {}", more); };
  SECTION("multicast halves one operand's loads") {
    const Simulated off = gemm("hw=h100 tile_m=128 tile_n=128 core.multicast=off");
    CHECK(off.kernel().mapping.cluster == 1);
    CHECK(gemm("hw=h100 tile_m=128 tile_n=128 cluster=2").l2() / off.l2() == within(3, 0.75));
  }
  SECTION("a copy engine keeps one persistent block on a core, and allows clusters") {
    const Simulated on = gemm("hw=h100 tile_m=64 tile_n=64");
    const Simulated off = gemm("hw=h100 tile_m=64 tile_n=64 core.copy_engine=off");
    CHECK(off.kernel().mapping.cluster == 1);
    CHECK(off.us() != within(1, on.us()));
  }
  SECTION("without asynchronous copies, loads pass through registers, two stages deep") {
    const Simulated on = gemm("hw=a100 tile_m=128 tile_n=128");
    const Simulated off = gemm("hw=a100 tile_m=128 tile_n=128 core.async_copy=off");
    CHECK(on.kernel().mapping.stages > 2);
    CHECK(off.kernel().mapping.stages == 2);
    CHECK(off.total().traffic(0).value > on.total().traffic(0).value);
  }
  SECTION("paired cores each hold half of one operand") {
    const auto smem = [&](const char* paired) {
      return gemm(fmt::format("hw=b200 tile_m=128 tile_n=128 tile_k=64 stages=4 cluster=2 matrix.paired={}",
                              paired)
                      .c_str())
          .kernel()
          .footprint.smem;
    };
    CHECK(smem("on") / smem("off") == 0.75);
  }
}

TEST_CASE("the probe's kernels are simulated with the SMEM that they ask for") {
  for (const char* hardware : kGenerations) {
    for (const probe::GemmFootprint& tile : probe::kGemmFootprints) {
      const std::string line = fmt::format(
          "gemm hw={} stack=probe m=2048 n=2048 k=2048 tile_m={} tile_n={} tile_k={} stages={} split=1",
          hardware, tile.tile_m, tile.tile_n, tile.tile_k, tile.stages);
      INFO(line);
      const Simulated gemm = simulate_words(line);
      CHECK(gemm.kernel().footprint.smem.value == tile.smem_bytes());
      CHECK(gemm.kernel().mapping.cluster == 1);
      CHECK(gemm.total().issued_flops.value == gemm.total().flops.value);
    }
    for (const probe::AttentionFootprint& tile : probe::kAttentionFootprints) {
      const std::string line = fmt::format(
          "attention hw={} stack=probe q_len={} kv_len=2048 heads=32 kv_heads=8 head_dim={} tile_m={} "
          "tile_n={} stages={}",
          hardware, tile.tile_m == probe::kDecodeTileM ? 1 : 2048, tile.head_dim, tile.tile_m, tile.tile_n,
          tile.stages);
      INFO(line);
      CHECK(simulate_words(line).kernel().footprint.smem.value == tile.smem_bytes());
    }
  }
}

TEST_CASE("the probe's stacks run its layer's twelve operators") {
  for (const char* stack : {"probe", "cuda-libraries"}) {
    std::vector<std::string> ran;
    const Simulated layer = sim_of("layer model=llama-3-8b hw=h100 stack={}", stack);
    for (const OpResult& op : layer.ops()) ran.push_back(op.name);
    CHECK(join(ran, " ") ==
          "attn_norm qkv_proj rope kv_write attention o_proj attn_residual ffn_norm gate_up_proj activation "
          "down_proj ffn_residual");
  }
}

}  // namespace tilesim
