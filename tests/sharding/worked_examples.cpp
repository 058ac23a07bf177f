// The scaling book's decode step on 16 TPU v5e: 30B parameters, and 100 kB of KV cache a token.
#include "running.hpp"

namespace tilesim {
namespace {

Simulated on_16_chips(const char* work) {
  return sim_of(
      "step model=llama-2-13b model.layers=24 model.hidden=10240 model.heads=80 model.kv_heads=16 "
      "model.head_dim=128 "
      "model.intermediate=31616 hw=tpu-v5e hbm.bandwidth=810GB/s tp=16 phase=decode seq=8192 kv_dtype=int8 "
      "{}",
      work);
}

}  // namespace

TEST_CASE("16 TPU v5e decode no faster than their bound, which is mostly the KV cache") {
  const Simulated large = on_16_chips("batch=256");
  const MemoryUse held = large.capacity().use;
  REQUIRE(16 * held.weights.value == within(2, 60e9));
  REQUIRE(16 * held.kv_cache.value == within(2, 256 * 8192 * 100e3));
  CHECK(large.us() >= 21'050);
  CHECK(in_microseconds(large.op("attention").metrics.time) >= 16'180);
  CHECK(large.us() < 2.5 * 21'050);
  CHECK(large.bound() == "hbm");
}

TEST_CASE("at batch 4 with int8 weights, their bound is all memory time") {
  const Simulated small = on_16_chips("batch=4 weight_dtype=int8");
  CHECK(small.us() >= 2'570);
  CHECK(small.hbm() / 810e9 == within(5, 2.57e-3));
}

}  // namespace tilesim
