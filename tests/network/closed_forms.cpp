// Each collective and algorithm against its closed form.
#include "cluster.hpp"

namespace tilesim {

using enum CollectiveKind;

TEST_CASE("a ring moves all but one part of the buffer in each pass") {
  const Cluster node("h100");
  for (const Count devices : {2, 3, 8}) {
    const double pass = kBuffer * as_double(devices - 1) / as_double(devices) / 450e9;
    CHECK(node.transfer(all_gather, devices) == exactly(pass));
    CHECK(node.transfer(reduce_scatter, devices) == exactly(pass));
    CHECK(node.transfer(all_reduce, devices) == exactly(2 * pass));
  }
  CHECK(node.run(all_reduce, 8, 1, 8, 0x1p32).sent.value == 7'516'192'768);
  CHECK(node.run(all_gather, 8).memory_reads.value == kBuffer / 8);
  CHECK(node.run(reduce_scatter, 8).memory_writes.value == kBuffer / 8);
}

TEST_CASE("flags cost bandwidth, and fences cost latency") {
  const double bus = kBuffer * 14 / 8 / 450e9;
  const Communication ll = Cluster("h100").offer("ring", "ll").run(all_reduce, 8);
  const Communication ll128 = Cluster("h100").offer("ring", "ll128").run(all_reduce, 8);
  const Communication simple = Cluster("h100").run(all_reduce, 8);
  CHECK(ll.transfer.value == exactly(2 * bus));
  CHECK(ll128.transfer.value == exactly(bus * 128 / 120));
  CHECK(ll.latency.value == exactly(14 * 0.4e-6));
  CHECK(simple.latency.value == exactly(3 * 14 * 0.4e-6));
}

TEST_CASE("rings across nodes use every NIC") {
  const Communication ring = Cluster("a100").offer("ring", "ll").run(all_reduce, 32);
  CHECK(ring.transfer.value == exactly(2 * kBuffer * 62 / 32 / (8 * 25e9)));
  CHECK(ring.latency.value == exactly(56 * 0.4e-6 + 6 * 2.5e-6));
  // The second node has four of the devices, and so four NICs.
  CHECK(Cluster("a100").transfer(all_gather, 12) == exactly(kBuffer * 11 / 12 / (4 * 25e9)));
  // One device a node, as data parallelism has beside tensor parallelism.
  CHECK(Cluster("a100").transfer(all_gather, 4, 8) == exactly(kBuffer * 3 / 4 / 25e9));
}

TEST_CASE("a double binary tree sends the buffer twice, in a logarithmic number of steps") {
  Cluster cluster("a100");
  cluster.offer("tree", "simple");
  CHECK(cluster.transfer(all_reduce, 8) == exactly(kBuffer * 14 / 8 / 300e9));
  cluster.network().bandwidth = Bandwidth{1e9};
  CHECK(cluster.transfer(all_reduce, 16) == exactly(kBuffer / 8e9));
  for (const Count nodes : {7, 8, 64})
    CHECK(cluster.transfer(all_reduce, 8 * nodes) == exactly(2 * kBuffer / 8e9));
  CHECK(cluster.run(all_reduce, 512).latency.value == exactly(3 * (14 * 0.4e-6 + 12 * 2.5e-6)));
}

TEST_CASE("a switch that reduces takes the buffer and one part from each device") {
  Cluster cluster("h100");
  cluster.offer("in_switch", "simple");
  CHECK(cluster.transfer(all_reduce, 8) == exactly(kBuffer * 9 / 8 / 450e9));
  cluster.network().bandwidth = Bandwidth{1e9};
  CHECK(cluster.transfer(all_reduce, 16) == exactly(kBuffer / 8e9));
  CHECK(Cluster("gb200").offer("in_switch", "simple").transfer(all_reduce, 72) ==
        exactly(kBuffer * 73 / 72 / 900e9));
  CHECK(Cluster("a100").offer("in_switch", "simple").run(all_reduce, 8).algorithm == "ring_simple");
}

TEST_CASE("one shot reads every peer's buffer, and two shots read two parts of each") {
  Cluster node("h100");
  node.library().own_all_reduce = true;
  node.library().own_share = 1;
  const Communication one = node.run(all_reduce, 8, 1, 8, 1e5);
  const Communication two = node.run(all_reduce, 8, 1, 8, 1e6);
  CHECK(one.sent.value == 7e5);
  CHECK(one.transfer.value == exactly(7e5 / 450e9));
  CHECK(two.transfer.value == exactly(1e6 * 14 / 8 / 450e9));
  CHECK(two.latency > one.latency);
}

TEST_CASE("an all-to-all is bound by the links within a node, and by the NICs across nodes") {
  const Cluster cluster("h100");
  CHECK(cluster.transfer(all_to_all, 8) == exactly(kBuffer * 7 / 8 / 450e9));
  CHECK(cluster.transfer(all_to_all, 256) == exactly(kBuffer * 248 / 256 / 50e9));
  CHECK(cluster.run(all_to_all, 256).sent.value == kBuffer * 255 / 256);
  // So large a group is sampled.
  CHECK(cluster.transfer(all_to_all, 1024) == Approx(kBuffer * 1016 / 1024 / 50e9).epsilon(0.002));
}

TEST_CASE("a send takes as long as the slowest pair of stages") {
  const Cluster cluster("h100");
  CHECK(cluster.transfer(send, 4, 2) == exactly(kBuffer / 450e9));
  CHECK(cluster.transfer(send, 4, 4) == exactly(kBuffer / 50e9));
  CHECK(cluster.run(send, 4, 4).sent.value == kBuffer);
}

TEST_CASE("on a mesh, a group has only the links between its own devices") {
  const Cluster node("mi300x");
  CHECK(node.transfer(all_reduce, 2) == exactly(kBuffer / 64e9));
  CHECK(node.transfer(all_reduce, 4) == exactly(kBuffer * 6 / 4 / (3 * 64e9)));
  CHECK(node.transfer(all_reduce, 8) == exactly(kBuffer * 14 / 8 / 448e9));
  CHECK(node.transfer(all_to_all, 8) == exactly(kBuffer / 8 / 64e9));
}

TEST_CASE("on a torus, each axis adds a two-way ring, and wraparound doubles its rate") {
  const Cluster pod("tpu-v5e");
  const double link = 50e9;
  // One axis of a whole pod, then both.
  CHECK(pod.transfer(all_gather, 16, 1, 256) == exactly(kBuffer * 15 / 16 / (2 * link)));
  CHECK(pod.run(all_gather, 16, 16).latency.value == exactly(8e-6));
  CHECK(pod.transfer(all_reduce, 256) == exactly(2 * kBuffer * 255 / 256 / (4 * link)));
  CHECK(pod.transfer(all_to_all, 16, 1, 256) == exactly(16 * kBuffer / (8 * link)));
  // No axis of 4 x 4 closes, and one of 8 x 16 does.
  CHECK(pod.transfer(all_gather, 16) == exactly(kBuffer * 15 / 16 / (2 * link)));
  CHECK(pod.run(all_gather, 16).latency.value == exactly(6e-6));
  CHECK(pod.transfer(all_gather, 128) == exactly(kBuffer * 127 / 128 / (3 * link)));
  // A cube closes, and half of one does not.
  const double older = 45e9;
  CHECK(Cluster("tpu-v4").transfer(all_gather, 64) == exactly(kBuffer * 63 / 64 / (6 * older)));
  CHECK(Cluster("tpu-v4").transfer(all_gather, 32) == exactly(kBuffer * 31 / 32 / (3 * older)));
  // Between two pods, each of 32 NICs carries its eight chips' parts.
  Cluster pods("tpu-v5e");
  pods.network().bandwidth = Bandwidth{1e9};
  CHECK(pods.transfer(all_reduce, 512) == exactly(kBuffer / 32e9));
}

TEST_CASE("groups that share a link slow each other") {
  SECTION("a NIC") {
    Cluster cards("l40s");
    CHECK(cards.transfer(all_reduce, 2, 8) == exactly(4 * kBuffer / 25e9));
    cards.network().devices_per_nic = 1;
    CHECK(cards.transfer(all_reduce, 2, 8) == exactly(kBuffer / 25e9));
  }
  SECTION("the middle link of a torus's row") {
    const Cluster slice("tpu-v5e");
    CHECK(slice.transfer(all_reduce, 2, 1, 16) == exactly(kBuffer / 50e9));
    CHECK(slice.transfer(all_reduce, 2, 2, 16) == exactly(2 * kBuffer / 50e9));
  }
  SECTION("an oversubscribed spine, which a ring hardly crosses") {
    Cluster cluster("a100");
    cluster.network().leaf_nodes = 2;
    cluster.network().oversubscription = 2;
    CHECK(cluster.transfer(all_to_all, 32) == exactly(16 * kBuffer / 2 / (16 * 25e9 / 2)));
    CHECK(cluster.transfer(all_gather, 32) == exactly(Cluster("a100").transfer(all_gather, 32)));
  }
}

TEST_CASE("links faster than main memory are bound by it") {
  Cluster node("h100");
  node.setup.device.hardware.link_bandwidth = Bandwidth{1e15};
  CHECK(node.transfer(all_reduce, 8) ==
        exactly(2 * kBuffer / 3350e9 / node.setup.device.profile.memory_sustained));
}

}  // namespace tilesim
