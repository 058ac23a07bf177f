// What the shipped parameters and rules choose.
#include "cluster.hpp"
#include "running.hpp"

namespace tilesim {
namespace {

std::string_view chosen(const Setup& setup, Count devices, double bytes) {
  return time_collective({CollectiveKind::all_reduce, Bytes{bytes}, devices, 1, devices}, setup.device,
                         setup.stack)
      .algorithm;
}

Setup with_nccl(const std::string& hardware) { return load_setup({.hardware = hardware, .stack = "nccl"}); }

}  // namespace

TEST_CASE("the library's choice follows the size") {
  const Setup hopper = with_nccl("h200");
  CHECK(chosen(hopper, 8, 1 << 16) == "ring_ll");
  CHECK(chosen(hopper, 8, 1 << 28) == "in_switch");
  CHECK(chosen(hopper, 4, 1 << 28) == "ring_simple");
  CHECK(chosen(hopper, 256, 1 << 12) == "tree_ll");
  CHECK(chosen(with_nccl("a100"), 8, 1 << 23) == "ring_ll128");
  CHECK(chosen(with_nccl("l40s"), 8, 1 << 23) == "ring_simple");
}

TEST_CASE("an engine's own kernels serve small messages within a node") {
  Setup engine = with_nccl("h100");
  engine.stack.collectives.own_all_reduce = true;
  CHECK(chosen(engine, 2, 4 << 20) == "one_shot");
  CHECK(chosen(engine, 4, (512 << 10) - 1) == "one_shot");
  CHECK(chosen(engine, 4, 512 << 10) == "two_shot");
  CHECK(chosen(engine, 8, 256 << 10) == "two_shot");
  CHECK(chosen(engine, 4, 1 << 28) == "ring_simple");
  CHECK(chosen(engine, 16, 1 << 12) == "tree_ll");
  engine.device = with_nccl("l40s").device;
  CHECK(chosen(engine, 2, 1 << 12) == "one_shot");
  CHECK(chosen(engine, 4, 1 << 12) == "ring_ll");
}

TEST_CASE("faster links are never slower, and no collective beats its links") {
  Draws draws(6);
  for (const char* hardware : {"a100", "h100", "b200", "l40s", "mi300x", "tpu-v5e"}) {
    const Setup setup = load_setup({.hardware = hardware});
    for (int trial = 0; trial < 25; ++trial) {
      Collective collective{static_cast<CollectiveKind>(draws.one_of({0, 0, 0, 1, 2, 3, 4}))};
      collective.bytes = Bytes{as_double(draws.size(1 << 14, 1 << 27))};
      collective.devices = draws.one_of({2, 3, 4, 8, 8, 12});
      collective.stride = draws.one_of({1, 1, 1, 2});
      collective.world = collective.devices * collective.stride;
      CAPTURE(hardware, name_of(collective.kind), collective.bytes.value, collective.devices,
              collective.stride);
      Device device = setup.device;
      Seconds slower{1e9};
      for (const double scale : {0.5, 0.7, 1.0, 1.4, 2.0}) {
        device.hardware.link_bandwidth = setup.device.hardware.link_bandwidth * scale;
        const Communication time = time_collective(collective, device, setup.stack);
        CHECK((time.latency + time.transfer).value <= 1.02 * slower.value);
        CHECK(time.transfer.value >=
              (time.sent / (device.hardware.link_bandwidth + device.system.network.bandwidth)).value);
        slower = time.latency + time.transfer;
      }
    }
  }
}

TEST_CASE("ranks that do not fall into groups are refused") {
  CHECK_THROWS_WITH(Cluster("h100").run(CollectiveKind::all_reduce, 4, 2, 12), Says("groups of 4"));
}

}  // namespace tilesim
