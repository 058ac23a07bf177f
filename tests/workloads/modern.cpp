// Experts, latent attention and quantised operands do the right work and read the right bytes.
#include <filesystem>

#include "running.hpp"
#include "support/csv.hpp"

namespace tilesim {

TEST_CASE("a mixture reads only the experts that its tokens wake") {
  constexpr double kExpertWeights = 3.0 * 4096 * 14336;
  for (const auto& [tokens, experts] : {std::pair(1, 2.0), {3, 4.625}, {16, 7.92}}) {
    for (const char* hardware : kGenerations) {
      CAPTURE(tokens, hardware);
      const Simulated moe =
          sim_of("moe hw={} tokens={} hidden=4096 intermediate=14336 experts=8 top_k=2", hardware, tokens);
      CHECK(moe.total().flops.value == 2 * tokens * 2 * kExpertWeights);
      CHECK(moe.total().issued_flops.value > moe.total().flops.value);
      CHECK(moe.hbm_reads() == within(2, experts * 2 * kExpertWeights));
    }
  }
}

TEST_CASE("routing changes the weights that are read, and not the useful work") {
  const auto routed = [](const char* routing) {
    return sim_of("moe hw=h100 tokens=16 hidden=2048 intermediate=768 experts=128 top_k=8 routing={}",
                  routing);
  };
  CHECK(routed("balanced").hbm_reads() == within(3, 128.0 * 3 * 2048 * 768 * 2));
  CHECK(routed("balanced").hbm_reads() > routed("uniform").hbm_reads());
  CHECK(routed("uniform").hbm_reads() > routed("skewed").hbm_reads());
  CHECK(routed("balanced").total().flops.value == routed("skewed").total().flops.value);
}

TEST_CASE("sharded experts do their share of the work") {
  const auto flops = [](const char* sharding) {
    return sim_of("moe hw=h100 tokens=512 hidden=2048 intermediate=768 experts=128 top_k=8 {}", sharding)
        .total()
        .flops;
  };
  CHECK(flops("tp=1") / flops("tp=2") == Approx(2));
  CHECK(flops("ep=1") / flops("ep=4") == Approx(4));
}

TEST_CASE("absorbed latent attention reads its cache once for all heads") {
  constexpr auto kShape = "heads=128 kv_lora_rank=512 qk_nope_dim=128 qk_rope_dim=64 v_dim=128";
  for (const char* hardware : kGenerations) {
    CAPTURE(hardware);
    const Simulated decode =
        sim_of("mla hw={} batch=128 q_len=1 kv_len=16384 absorbed=1 {}", hardware, kShape);
    CHECK(decode.total().flops.value == 2 * product(128, 16384, 128, 576 + 512));
    CHECK(decode.hbm_reads() == within(5, 2 * product(128, 16384, 576)));
    const Simulated prefill = sim_of("mla hw={} q_len=2048 kv_len=2048 absorbed=0 {}", hardware, kShape);
    CHECK(prefill.total().flops.value == 2 * product(128, 2048 * 2049 / 2, 192 + 128));
  }
}

TEST_CASE("a quantised GEMM reads its weights at their width, with their scales") {
  struct Format {
    const char* keys;
    double bytes;
  };
  constexpr double kWeights = 16384.0 * 16384;
  for (const Format& format : {Format{"hw=a100 weight_dtype=int8", 1},
                               {"hw=a100 weight_dtype=int4", 0.5 + 2.5 / 128},
                               {"hw=a100 dtype=int8", 1},
                               {"hw=h100 dtype=fp8", 1},
                               {"hw=h100 dtype=fp8 weight_dtype=fp8_block", 1},
                               {"hw=h100 weight_dtype=mxfp4", 0.5 + 1.0 / 32},
                               {"hw=b200 dtype=nvfp4", 0.5 + 1.0 / 16}}) {
    CAPTURE(format.keys);
    const Simulated gemm = sim_of("gemm m=4 n=16384 k=16384 {}", format.keys);
    CHECK(gemm.total().flops.value == 2 * 4 * kWeights);
    CHECK(gemm.hbm_reads() == within(2, format.bytes * kWeights));
    CHECK(gemm.us() < 0.8 * sim_of("gemm m=4 n=16384 k=16384 hw={}", gemm.hardware().name).us());
  }
}

TEST_CASE("narrow weights alone do not speed up a large GEMM, and narrow products do") {
  const auto time = [](const char* format) {
    return sim_of("gemm hw=h100 m=8192 n=8192 k=8192 {}", format).us();
  };
  // At the power limit, less traffic leaves a slightly higher clock.
  CHECK(time("weight_dtype=int4") > 0.9 * time("dtype=bf16"));
  CHECK(time("dtype=fp8") < 0.75 * time("dtype=bf16"));
}

TEST_CASE("a quantised KV cache halves a decode's traffic") {
  const auto reads = [](const char* format) {
    return sim_of(
               "attention hw=h100 batch=64 q_len=1 kv_len=8192 heads=32 kv_heads=8 head_dim=128 kv_dtype={}",
               format)
        .hbm_reads();
  };
  CHECK(reads("fp8") / reads("bf16") == within(1, 0.5));
}

TEST_CASE("every model preset runs on every generation") {
  for (const std::string& model : model_catalog().names()) {
    for (const char* hardware : kGenerations) {
      CAPTURE(model, hardware);
      const Simulated step = sim_of("step model={} hw={} batch=3 seq=200", model, hardware);
      CHECK(step.total().issued_flops.value >= step.total().flops.value);
      CHECK(step.total().time.value > step.hbm() / step.hardware().main_memory().bandwidth({}).value);
    }
  }
}

TEST_CASE("every published config that is modelled runs in prefill and decode", "[shared]") {
  const std::filesystem::path folder = TILESIM_SHARED "/models";
  const CsvTable table = read_csv(folder / "expected.csv", "file");
  int ran = 0;
  for (const CsvRow& row : table.rows) {
    if (table.cell(row, "expect") != "ok") continue;
    const Model model = load_model((folder / table.cell(row, "file")).string());
    for (const char* hardware : {"a100", "b200"}) {
      const Setup setup = load_setup({hardware});
      for (const Phase phase : {Phase::prefill, Phase::decode}) {
        if (phase == Phase::decode && model.encoder) continue;
        CAPTURE(table.cell(row, "file"), hardware, name_of(phase));
        const Run run{.op = "step", .step = {.phase = phase, .batch = 4, .seq = 500}, .model = model};
        Metrics total;
        CHECK_NOTHROW(total = Workload(run, setup).simulate(setup.device, setup.stack).result.total);
        CHECK(total.time.value > 0);
        CHECK(total.time.value < 60);
        ++ran;
      }
    }
  }
  CHECK(ran > 100);
}

}  // namespace tilesim
