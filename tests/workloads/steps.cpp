// Whole steps: their accounts, fusion, power, launches, generation and mixed batches.
#include <numeric>

#include "running.hpp"

#include "hw_models/devices/power.hpp"

namespace tilesim {

TEST_CASE("a step's figures are the sums of its operators', and its waits split its time") {
  for (const char* work :
       {"seq=700", "phase=decode batch=8", "phase=generate out_len=40", "stack=torch seq=64"}) {
    CAPTURE(work);
    const Simulated step = sim_of("step model=gemma-2-9b hw=h100 {}", work);
    Metrics sum;
    for (const OpResult& op : step.ops()) {
      sum.add(op.metrics);
      const Seconds waits = std::reduce(op.metrics.level_waits.begin(), op.metrics.level_waits.end());
      Seconds others;
      for (const Wait wait : all_values<Wait>()) others += op.metrics.waits[wait];
      CHECK((waits + others).value == within(0.01, op.metrics.time.value));
    }
    CHECK(sum.time.value == within(1e-7, step.total().time.value));
    CHECK(sum.energy.value == within(1e-7, step.total().energy.value));
    CHECK(sum.flops.value == within(1e-7, step.total().flops.value));
  }
}

TEST_CASE("a model takes about its layers' time") {
  const double layer = sim_of("layer model=llama-3-8b hw=a100 seq=2048").us();
  const Simulated model = sim_of("step model=llama-3-8b hw=a100 seq=2048 logits=none");
  CHECK(model.op("qkv_proj").count == 32);
  CHECK(model.us() == within(3, 32 * layer));
}

TEST_CASE("fusion saves launches, traffic and time, and no products") {
  for (const char* model : {"llama-3-8b", "gpt2-large"}) {
    CAPTURE(model);
    const Simulated fused = sim_of("layer model={} hw=a100 batch=8 seq=1024", model);
    const Simulated apart = sim_of("layer model={} hw=a100 batch=8 seq=1024 fusion=off", model);
    CHECK(fused.ops().size() < apart.ops().size());
    CHECK(fused.hbm() < apart.hbm());
    CHECK(fused.us() < apart.us());
    CHECK(fused.total().flops.value == apart.total().flops.value);
  }
}

TEST_CASE("a power limit lowers the clock until the mean power is within it") {
  const auto limited = [](int watts) {
    return sim_of("step model=llama-3-8b hw=h100 seq=8192 power.limit={}W", watts);
  };
  const Simulated free = limited(5000);
  CHECK(free.outcome.result.clock.value == free.hardware().clock.value);
  double previous = free.us();
  for (const int watts : {450, 350, 250}) {
    CAPTURE(watts);
    const Simulated held = limited(watts);
    CHECK(held.outcome.result.clock.value < free.hardware().clock.value);
    CHECK((held.total().energy / held.total().time).value == within(1, watts));
    CHECK(held.us() > previous);
    previous = held.us();
  }
}

TEST_CASE("energy is more than the levels' and the idle power's, by the arithmetic's") {
  const Simulated step = sim_of("step model=llama-3-8b hw=a100 phase=decode");
  const Joules levels = std::reduce(step.total().level_energy.begin(), step.total().level_energy.end());
  const Joules idle = PowerModel(step.setup.device).idle(step.outcome.result.clock) * step.total().time;
  CHECK(step.total().energy.value > (levels + idle).value);
  CHECK(step.total().energy.value == within(15, (levels + idle).value));  // a decode computes little
  const double per_byte = step.hardware().main_memory().energy.value;
  CHECK(step.total().level_energy[3].value == within(1e-6, step.hbm() * per_byte));
}

TEST_CASE("a pinned clock scales a kernel that arithmetic bounds, and not one that HBM does") {
  const auto slowdown = [](int m) {
    const auto time = [&](int mhz) {
      return sim_of("gemm hw=a100 m={} n=16384 k=8192 power.limit=5000W clock_mhz={}", m, mhz).us();
    };
    return time(1100) / time(1400);
  };
  CHECK(slowdown(8192) == within(3, 14.0 / 11));
  CHECK(slowdown(1) < 1.08);
}

TEST_CASE("eager launches leave a small model waiting for the host, and hide under a large one") {
  const auto step = [](const char* work, const char* launch) {
    return sim_of("step {} stack=torch launch={}", work, launch);
  };
  const Simulated small = step("model=gpt2 hw=h100 phase=decode seq=16", "eager");
  CHECK(small.bound() == "launch");
  CHECK(small.total().busy.value < 0.7 * small.total().time.value);
  CHECK(step("model=gpt2 hw=h100 phase=decode seq=16 hbm.bandwidth=x4", "eager").us() ==
        within(2, small.us()));
  CHECK(step("model=gpt2 hw=h100 phase=decode seq=16", "graph").us() < 0.8 * small.us());
  CHECK(step("model=llama-3-8b hw=a100 seq=8192", "eager").us() ==
        within(2, step("model=llama-3-8b hw=a100 seq=8192", "graph").us()));
}

TEST_CASE("a generation is within 1% of simulating each of its steps") {
  for (const auto& [work, prompt] : {std::pair("model=llama-3-8b hw=h100 batch=16", 100),
                                     {"model=llama-3.2-1b hw=a100 batch=256", 1},
                                     {"model=gemma-3-4b hw=b200 batch=64", 900}}) {
    CAPTURE(work);
    constexpr int kTokens = 300;
    const Simulated whole = sim_of("generate {} seq={} out_len={}", work, prompt, kTokens);
    const double prefill = sim_of("step {} seq={}", work, prompt).us();
    double decodes = 0;
    double energy = sim_of("step {} seq={}", work, prompt).total().energy.value;
    for (int made = 1; made < kTokens; ++made) {
      const Simulated step = sim_of("step {} phase=decode seq={}", work, prompt + made);
      decodes += step.us();
      energy += step.total().energy.value;
    }
    CHECK(in_microseconds(whole.outcome.first_token) == Approx(prefill));
    CHECK(whole.us() - prefill == within(1, decodes));
    CHECK(whole.total().energy.value == within(1, energy));
  }
}

TEST_CASE("1 and 128 tokens out take 0 and 127 decode steps") {
  for (const auto& [tokens, decodes] : {std::pair(1, 0), {2, 1}, {128, 127}}) {
    const Simulated whole = sim_of("generate model=llama-3.1-8b hw=h100 seq=1024 out_len={}", tokens);
    CHECK(whole.op("qkv_proj").count == 32 * (1 + decodes));
    CHECK((whole.total().time > whole.outcome.first_token) == (decodes > 0));
  }
}

TEST_CASE("a mixed batch shares its weights, so it beats its parts run apart") {
  const Setup setup = load_setup({"h100"});
  const auto mixed = [&](std::vector<Sequences> requests) {
    Run run{.op = "step", .model = load_model("llama-3-8b")};
    run.step.requests = std::move(requests);
    return Workload(run, setup).simulate(setup.device, setup.stack).result.total;
  };
  const Metrics prefill = mixed({{1, 512, 2048}});
  const Metrics decodes = mixed({{20, 1, 4000}, {3, 1, 30}});
  const Metrics both = mixed({{20, 1, 4000}, {1, 512, 2048}, {3, 1, 30}});
  CHECK(both.flops.value == (prefill.flops + decodes.flops).value);
  CHECK(both.time.value < (prefill.time + decodes.time).value);
  CHECK(both.time.value > std::max(prefill.time, decodes.time).value);
  CHECK(in_microseconds(prefill.time) ==
        Approx(sim_of("step model=llama-3-8b hw=h100 seq=512 context=1536").us()));
  CHECK(in_microseconds(mixed(std::vector<Sequences>(8, {1, 1, 900})).time) ==
        within(2, sim_of("step model=llama-3-8b hw=h100 phase=decode batch=8 seq=900").us()));
}

TEST_CASE("a window bounds a decode's time, whatever the context") {
  const auto time = [](int context, int window) {
    return sim_of("layer model=llama-2-7b hw=a100 phase=decode batch=32 seq={} window={}", context, window)
        .us();
  };
  CHECK(time(65536, 4096) == within(3, time(4096, 0)));
  CHECK(time(65536, 0) > 8 * time(65536, 4096));
}

}  // namespace tilesim
