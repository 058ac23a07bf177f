// Pipelines, overlap, and whole steps on many devices.
#include <numeric>

#include "hw_models/machine/launch_queue.hpp"
#include "hw_models/machine/stage_schedule.hpp"
#include "running.hpp"

namespace tilesim {

TEST_CASE("a pipeline takes its stages in turn, then its slowest once for each further micro-batch") {
  const std::vector<MicroBatchTimes> six(6, {{Seconds{2}, Seconds{5}, Seconds{3}}, Seconds{1}});
  CHECK(pipeline_latency(six).value == Approx(10 + 2 + 5 * 5));
  CHECK(pipeline_period(six, true).value == Approx(6 * 5));
  // Two micro-batches cannot fill it if each needs its own last token.
  const auto two = std::span(six).first(2);
  CHECK(pipeline_period(two, true).value == Approx(10 + 2));
  CHECK(pipeline_period(two, false).value == Approx(2 * 5));
  // A slow link is a stage too.
  const std::vector<MicroBatchTimes> starved(4, {{Seconds{1}, Seconds{1}}, Seconds{7}});
  CHECK(pipeline_latency(starved).value == Approx(2 + 4 * 7));
}

TEST_CASE("two halves of a batch hide each other's collectives, as far as memory allows") {
  const auto run = [](bool overlaps, double link, double memory_load) {
    const QueuedKernel kernel{.device = Seconds{3}, .accesses = {{0, true}}, .load = {memory_load}};
    const QueuedKernel collective{.device = Seconds{link},
                                  .collective = true,
                                  .stream = overlaps ? kCollectiveStream : kMainStream,
                                  .accesses = {{0, true}},
                                  .load = {memory_load}};
    const auto times = run_launch_queue({.segments = {{{kernel, collective}, 100}}, .copies = 2});
    return std::pair(times[0].added.value, times[1].added.value);
  };
  CHECK(run(false, 2, 0) == std::pair(600.0, 400.0));
  CHECK(run(true, 2, 0) == std::pair(600.0, 2.0));
  CHECK(run(true, 5, 0).second == within(1, 400));
  const auto [kernels, collectives] = run(true, 2, 1);
  CHECK(kernels + collectives == within(0.5, 1000));
}

TEST_CASE("one sequence goes through a pipeline no sooner than through one device") {
  for (const char* phase : {"prefill", "decode", "generate"}) {
    CAPTURE(phase);
    const double alone = sim_of("step model=llama-3.1-8b hw=h100 phase={}", phase).us();
    const double piped = sim_of("step model=llama-3.1-8b hw=h100 phase={} pp=4", phase).us();
    CHECK(piped >= alone);
    CHECK(piped < 1.05 * alone);
  }
}

TEST_CASE("micro-batches shrink the bubble") {
  for (const int micro_batches : {1, 4, 16}) {
    CAPTURE(micro_batches);
    const Simulated step = sim_of(
        "step model=llama-3-70b hw=h100 batch=16 seq=2048 logits=none pp=4 micro_batches={}", micro_batches);
    const double bubble = step.op("pipeline_bubble").metrics.time / step.total().time;
    CHECK(bubble == within(3, 3.0 / (micro_batches + 3)));
    CHECK(step.outcome.period.value ==
          within(3, step.total().time.value * micro_batches / (micro_batches + 3)));
  }
}

TEST_CASE("on many devices too, operators add up to the step, and waits to each operator") {
  for (const char* work :
       {"model=llama-3-70b tp=4 pp=3 dp=2 batch=10",
        "model=gemma-3-27b pp=5 batch=7 phase=generate out_len=9",
        "model=deepseek-v3 tp=2 dp=8 ep=16 pp=2 phase=decode batch=512", "model=gpt2 pp=12 batch=12",
        "model=deepseek-v3 dp=32 ep=32 phase=decode batch=2048 stack=two-batch",
        "model=bert-base tp=2 pp=2 seq=128", "model=llama-3-8b tp=2 stack=torch",
        "model=gpt-oss-20b tp=4 ep=2 micro_batches=2 batch=3"}) {
    CAPTURE(work);
    const Simulated step = sim_of("step hw=h100 {}", work);
    Seconds sum;
    for (const OpResult& op : step.ops()) {
      CAPTURE(op.name);
      const Metrics& metrics = op.metrics;
      sum += metrics.time;
      const Seconds waits = std::reduce(metrics.level_waits.begin(), metrics.level_waits.end()) +
                            std::reduce(metrics.waits.begin(), metrics.waits.end());
      CHECK(waits.value == within(0.01, metrics.time.value).margin(1e-10));
    }
    CHECK(sum.value == within(1e-7, step.total().time.value));
    CHECK(step.total().sent.value > 0);
    CHECK(step.outcome.period.value <= step.total().time.value * 1.000001);
  }
}

TEST_CASE("a replica takes one device's time for its share of the batch") {
  const Simulated replicas = sim_of("step model=llama-3-8b hw=h100 phase=decode batch=30 dp=4");
  CHECK(replicas.us() == sim_of("step model=llama-3-8b hw=h100 phase=decode batch=8").us());
  CHECK(replicas.total().sent.value == 0);
}

TEST_CASE("a stack that splits its batch hides a prefill's all-to-alls") {
  const char* work = "layer model=deepseek-v3 hw=h100 dp=32 ep=32 batch=64 seq=4096 routing=balanced";
  const Simulated plain = simulate_words(work);
  const Simulated split = sim_of("{} stack=two-batch", work);
  CHECK(split.total().flops.value == plain.total().flops.value);
  CHECK(split.total().sent.value == within(1e-7, plain.total().sent.value));
  CHECK(split.us() < 0.85 * plain.us());
  const Metrics& dispatch = split.op("experts_dispatch").metrics;
  CHECK(dispatch.time < dispatch.busy);
}

TEST_CASE("uneven routing makes every device wait for the busiest") {
  const auto time = [](const char* routing) {
    return sim_of("layer model=qwen3-235b-a22b hw=h100 dp=8 ep=8 batch=8 seq=1024 routing={}", routing)
        .op("experts")
        .metrics.time.value;
  };
  CHECK(time("balanced") < time("uniform"));
  CHECK(1.3 * time("uniform") < time("skewed"));
}

}  // namespace tilesim
