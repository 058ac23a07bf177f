// Textbook cases and well-known slips, as they come out of the whole simulator.
#include "running.hpp"

namespace tilesim {

TEST_CASE("a Llama-2-7B layer at 512 tokens on an A100 takes about 1,100 us at every detail") {
  const auto layer = [](const char* detail) {
    return sim_of("layer model=llama-2-7b hw=a100 seq=512 detail={}", detail).us();
  };
  CHECK(layer("folded") == within(15, 1100));
  CHECK(layer("folded") == within(3, layer("blocks")));
  CHECK(layer("blocks") == within(6, layer("steps")));
}

TEST_CASE("that layer's time is mostly the FFN's, and little of it attention's core") {
  const Simulated layer = sim_of("layer model=llama-2-7b hw=a100 seq=512 fusion=off");
  const auto share = [&](const char* name) { return layer.op(name).metrics.time / layer.total().time; };
  CHECK(share("gate_up_proj") + share("activation") + share("down_proj") == Approx(0.61).margin(0.05));
  CHECK(share("qkv_proj") + share("o_proj") == Approx(0.29).margin(0.04));
  CHECK(share("attention") < 0.08);
}

TEST_CASE("a linear layer reports its compulsory intensity, and crosses the ridge") {
  for (const auto& [batch, intensity] : {std::pair(1, 1.00), {64, 62.8}, {512, 442.8}, {4096, 1820.0}}) {
    CAPTURE(batch);
    const Simulated linear = sim_of("gemm hw=a100 m={} n=16384 k=4096", batch);
    CHECK(linear.total().flops.value == 2 * product(batch, 4096, 16384));
    CHECK((linear.total().flops / linear.total().compulsory).value == within(0.1, intensity));
    // Past the ridge a square tile of 128 keeps the L2 as busy as the matrix units.
    if (intensity < linear.hardware().ridge(DType::bf16))
      CHECK(linear.bound() == "hbm");
    else
      CHECK((linear.bound() == "matrix" || (batch == 512 && linear.bound() == "l2")));
  }
}

TEST_CASE("decode attention's intensity is its group size") {
  for (const int group : {1, 4, 8}) {
    const Simulated decode =
        sim_of("attention hw=a100 batch=32 q_len=1 kv_len=8192 heads={} kv_heads=8 head_dim=128", 8 * group);
    CHECK(decode.total().flops.value / decode.hbm() == within(3, group));
    CHECK(decode.bound() == "hbm");
  }
}

TEST_CASE(
    "unfused attention moves 138.4 MB a head where fused moves 4.19, and is bound by memory on an A10") {
  constexpr double kHeads = 32;
  const auto attention = [](const char* algorithm) {
    return sim_of("attention hw=a10 q_len=4096 kv_len=4096 heads=32 head_dim=128 causal=0 attention={}",
                  algorithm);
  };
  const Simulated unfused = attention("standard");
  const Simulated fused = attention("flash");
  // The textbook reads each operand once, and a cache loses a few of their lines.
  CHECK(unfused.hbm() / kHeads == within(8, 138.4e6));
  CHECK(unfused.total().flops.value / unfused.hbm() == within(8, 62.4));
  CHECK((unfused.bound() == "hbm" || unfused.bound() == "l2"));
  CHECK(fused.total().compulsory.value / kHeads == 4194304);
  CHECK(fused.bound() == "matrix");
}

TEST_CASE("standard attention's traffic grows with the square of the length, and FlashAttention's does not") {
  const auto growth = [](const char* hardware, const char* algorithm) {
    const auto traffic = [&](int length) {
      return sim_of("attention hw={0} q_len={1} kv_len={1} heads=32 head_dim=128 attention={2}", hardware,
                    length, algorithm)
          .hbm();
    };
    return traffic(8192) / traffic(4096);
  };
  for (const char* hardware : kGenerations) {
    CAPTURE(hardware);
    CHECK(growth(hardware, "standard") == within(5, 4));
    CHECK(growth(hardware, "flash") == within(15, 2));
  }
}

TEST_CASE("scores that fit in L2 stay out of HBM") {
  const Simulated small =
      sim_of("attention hw=a100 q_len=1024 kv_len=1024 heads=1 head_dim=128 attention=standard");
  constexpr double kScores = 1024 * 1024 * 2;
  CHECK(small.l2() > 4 * kScores);
  CHECK(small.hbm() < small.total().compulsory.value + kScores / 2);
}

TEST_CASE("decode at batch 32 is still bound by memory") {
  CHECK(sim_of("step model=llama-2-7b hw=a100 phase=decode batch=32 seq=512").bound() == "hbm");
}

TEST_CASE("HBM traffic rises with L2 only where that buys time, and reads end at A plus B") {
  for (const char* hardware : kGenerations) {
    double previous = 1e30;
    double previous_us = 0;
    for (const int mebibytes : {2, 4, 8, 16, 32, 64, 128, 256, 1024}) {
      CAPTURE(hardware, mebibytes);
      const Simulated gemm = sim_of("gemm hw={} m=4096 n=4096 k=4096 l2.capacity={}MiB", hardware, mebibytes);
      CHECK((gemm.hbm() <= previous * (1 + 1e-9) || gemm.us() < previous_us));
      previous_us = gemm.us();
      previous = gemm.hbm();
      if (mebibytes == 2) CHECK(gemm.hbm_reads() > 1.5 * 2 * 4096 * 4096 * 2);
      if (mebibytes == 1024) CHECK(gemm.hbm_reads() == within(1e-6, 2 * 4096 * 4096 * 2));
    }
  }
}

TEST_CASE("an L40S has no sparse peak") {
  CHECK(sim_of("gemm hw=l40s m=8192 n=8192 k=8192 dtype=fp8").us() >= 1500);
}

}  // namespace tilesim
