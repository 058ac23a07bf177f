// A step from cached kernels, against the same step simulated afresh.
#include "workloads/run/step_cost.hpp"

#include "running.hpp"

namespace tilesim {
namespace {

TEST_CASE("cached kernels give a step the time that it has afresh") {
  const char* model = GENERATE("llama-3-8b", "qwen3-30b-a3b", "deepseek-v2-lite", "lfm2-8b-a1b");
  const Answer prepared = prepare({.hardware = "h100", .model = model}, open_sources());
  StepCost cost(prepared.run, prepared.setup);
  Draws draws(5);
  for (int step = 0; step < 24; ++step) {
    Run run = prepared.run;
    for (Count left = draws.one_of({1, 8, 64}); left > 0; --left)
      run.step.requests.push_back({1, 1, draws.size(16, 16000)});
    if (step % 3 == 0) run.step.requests.push_back({1, 512, 512 + draws.size(1, 4000)});
    CAPTURE(model, step);
    const Metrics afresh =
        Workload(run, prepared.setup).simulate(prepared.setup.device, prepared.setup.stack).result.total;
    const Metrics cached = cost(run.step.requests).result.total;
    // A mapping that was chosen beside other attention may be a little off the best.
    CHECK(cached.time.value == within(step == 0 ? 0.5 : 2, afresh.time.value));
    CHECK(cached.flops.value == Approx(afresh.flops.value));
    CHECK(cost(run.step.requests).result.total.time == cached.time);
  }
}

}  // namespace
}  // namespace tilesim
