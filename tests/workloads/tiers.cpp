// Memory levels that a file adds, what is placed in them, and prefetch.
#include "hw_models/machine/launch_queue.hpp"
#include "running.hpp"

namespace tilesim {
namespace {

constexpr const char* kWithHost = "hw=" TILESIM_EXAMPLES "/hardware/h100-host.toml";
constexpr const char* kWithL3 = "hw=" TILESIM_EXAMPLES "/hardware/h100-l3.toml";
constexpr const char* kLongDecode = "step model=llama-3-8b phase=decode batch=16 seq=8192";
constexpr double kLongKv = 16 * 0x1p30;

double in_host(const Metrics& metrics) { return metrics.traffic(4).value; }

double host_link(const Simulated& ran) {
  return ran.hardware().levels.back().fixed_bandwidth.value * ran.setup.device.profile.memory_sustained;
}

}  // namespace

TEST_CASE("a tier that holds nothing changes nothing") {
  for (const char* line : {kLongDecode, "step model=mixtral-8x7b seq=512", "gemm m=4096 n=4096 k=4096"}) {
    const Simulated plain = sim_of("{} hw=h100", line);
    const Simulated tiered = sim_of("{} {}", line, kWithHost);
    CHECK(tiered.us() == plain.us());
    CHECK(tiered.total().energy.value == plain.total().energy.value);
    CHECK(in_host(tiered.total()) == 0);
  }
}

TEST_CASE("a KV cache on the host moves at the link's speed, and the weights at HBM's") {
  const Simulated plain = sim_of("{} {}", kLongDecode, kWithHost);
  for (const char* prefetch : {"0", "256MiB"}) {
    const Simulated ran = sim_of("{} {} place=kv_cache=host prefetch={}", kLongDecode, kWithHost, prefetch);
    CAPTURE(prefetch);
    CHECK(in_host(ran.total()) == within(1, kLongKv));
    CHECK(ran.total().time.value == within(4, kLongKv / host_link(ran)));
    CHECK(ran.bound() == "host");
    Seconds waited;
    for (const auto& wait : ran.total().ranked_waits(ran.hardware())) waited += wait.second;
    CHECK(waited.value == Approx(ran.total().time.value));
    for (const OpResult& op : plain.ops()) {
      if (op.kind == "gemm") CHECK(ran.op(op.name).metrics.time.value == within(3, op.metrics.time.value));
    }
  }
}

TEST_CASE("prefetch hides a small share on the host, as far as its buffer goes") {
  const auto us = [](const char* prefetch) {
    return sim_of("{} {} place=kv_cache=host:0.03 prefetch={}", kLongDecode, kWithHost, prefetch).us();
  };
  const double plain = sim_of("{} {}", kLongDecode, kWithHost).us();
  CHECK(us("256MiB") == within(3, plain));
  CHECK(us("0") > 1.15 * plain);
  CHECK(us("2MiB") > 1.05 * plain);
  CHECK(us("2MiB") < us("0"));
}

TEST_CASE("what depends on the data just before is not prefetched") {
  const Simulated ran = sim_of(
      "step model=mixtral-8x7b seq=64 {} place=weights=host,kv_cache=host,activations=host", kWithHost);
  for (const OpResult& op : ran.ops()) {
    CAPTURE(op.name);
    if (op.kind == "gemm") CHECK(op.metrics.staged[4].value > 0);
    if (op.kind == "moe" || op.kind == "attention" || op.name == "embed")
      CHECK(op.metrics.staged[4].value == 0);
  }
  CHECK(in_host(ran.op("embed").metrics) > 0);

  // The selector's keys are all read, so only they can be staged.
  const auto staged = [](const char* pattern) {
    const Simulated sparse =
        sim_of("{} {} place=kv_cache=host:0.1 pattern={}", kLongDecode, kWithHost, pattern);
    return sparse.op("attention").metrics.staged[4].value / in_host(sparse.op("attention").metrics);
  };
  CHECK(staged("causal") > 0.99);
  CHECK(staged("top_k:2048") < 0.5);
}

TEST_CASE("a copy runs under earlier kernels, and waits for room in the buffer") {
  // Each of ten kernels takes 3 s, after a copy of 100 bytes that takes 2 s.
  const auto stalled = [](double buffer) {
    const QueuedKernel kernel{.device = Seconds{3}, .prefetch = {Bytes{100}, {}, {Seconds{}, Seconds{2}}}};
    const QueuedTime time = run_launch_queue({.segments = {{{kernel}, 10}}, .buffer = Bytes{buffer}}).front();
    CHECK(time.added.value == Approx(30 + time.stalled.value));
    return time.stalled.value;
  };
  CHECK(stalled(100) == Approx(10 * 2));
  CHECK(stalled(150) == Approx(2 + 9 * 1));
  CHECK(stalled(200) == Approx(2));
}

TEST_CASE("a pinned share always hits, and takes its room from the rest") {
  const Simulated plain = sim_of("{} {}", kLongDecode, kWithL3);
  const Simulated pinned = sim_of("{} {} place=kv_cache=l3:0.05", kLongDecode, kWithL3);
  CHECK(plain.hbm_reads() - pinned.hbm_reads() == within(3, 0.05 * kLongKv));

  // 512 MiB of weights beside 256 MiB of inputs and outputs, in a cache that is a little larger than the
  // weights.
  const auto reads = [](const char* capacity) {
    return sim_of("gemm m=4096 n=16384 k=16384 cache=warm place=weights=l3 {} l3.capacity={}", kWithL3,
                  capacity)
        .hbm_reads();
  };
  CHECK(reads("4GiB") == 0);
  CHECK(reads("520MiB") >= 2.0 * 4096 * 16384);
}

TEST_CASE("reading what is pinned pushes nothing else out") {
  // 15 GiB of weights leave 5 GiB, which is room for 2 GiB of KV cache, but for conflicts.
  const Simulated ran = sim_of(
      "step model=llama-3-8b phase=decode batch=8 seq=2048 cache=warm place=weights=l3 {} l3.capacity=20GiB",
      kWithL3);
  CHECK(ran.op("attention").metrics.reads[4].value < 0.1 * 0x1p31);
}

TEST_CASE("an L3 spares HBM the working sets between the L2's size and its own") {
  const auto share_left = [](Count mebibytes) {
    const Count size = mebibytes << 20;
    return sim_of("read bytes={} cache=warm {}", size, kWithL3).hbm() /
           sim_of("read bytes={} cache=warm hw=h100", size).hbm();
  };
  CHECK(share_left(128) < 0.01);
  CHECK(share_left(384) < 0.01);
  CHECK(share_left(8192) == within(1, 1));
}

TEST_CASE("the levels of detail agree where tensors are placed") {
  constexpr int kCases = 24;
  Draws draws(9);
  double folded = 0;
  double blocks = 0;
  for (int i = 0; i < kCases; ++i) {
    const std::string shape = i % 2 == 0 ? draws.gemm(2048) : draws.decode(4096);
    const bool pins = i % 3 == 0;
    const std::string line =
        fmt::format("{0} {1} launch=kernel prefetch=0 place=weights={2}:{3},kv_cache={2}:{3}", shape,
                    pins ? kWithL3 : kWithHost, pins ? "l3" : "host", draws.unit());
    const double middle = sim_of("{} detail=blocks", line).us();
    folded += std::abs(sim_of("{} detail=folded", line).us() / middle - 1) / kCases;
    blocks += std::abs(middle / sim_of("{} detail=steps", line).us() - 1) / kCases;
  }
  CHECK(folded < 0.02);
  // At `steps` a tile is wholly in the tier or not, so a small kernel waits out its latency in full.
  CHECK(blocks < 0.08);
}

}  // namespace tilesim
