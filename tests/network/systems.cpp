// System files and SimGrid platforms.
#include "cluster.hpp"
#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

System system_from(std::string_view body) {
  return load_system(Scratch().write("mine.toml", fmt::format("format_version = 1\n{}", body)),
                     load_hardware("h100"));
}

std::string cluster_of(std::string_view attributes) {
  return fmt::format(R"(<cluster id="c" prefix="gpu" suffix="" radical="0-11" speed="1f" {}/>)", attributes);
}

}  // namespace

TEST_CASE("every device has a system, and every system reads back as it prints") {
  for (const std::string& name : device_catalog().names()) {
    const Hardware hardware = load_hardware(name);
    CAPTURE(name);
    if (!hardware.link_bandwidth) continue;
    CHECK(system_catalog().has(hardware.system));
    CHECK_NOTHROW(require_devices(load_system("", hardware), 4096));
  }
  for (const std::string& name : system_catalog().names()) {
    System preset = load_system(name, load_hardware("l40s"));
    System again = system_from(fields_of(preset).toml());
    again.node.bandwidth = preset.node.bandwidth;
    CHECK(fields_of(again).toml() == fields_of(preset).toml());
  }
}

TEST_CASE("a hardware file without a system gets one") {
  const Scratch folder;
  Hardware saved = load_hardware("h100");
  saved.system.clear();
  const Hardware again = load_hardware(folder.write("saved.toml", hardware_toml(saved)));
  CHECK(load_system("", again).name == "dgx-h100");
  CHECK(again.changes.empty());

  CHECK(load_system("", saved).node.fabric == Fabric::switched);
  saved.link_bandwidth = Bandwidth{32e9};
  CHECK(load_system("", saved).node.fabric == Fabric::pcie);
  Cluster unlinked("h100");
  unlinked.setup.device.hardware.link_bandwidth = {};
  CHECK_THROWS_WITH(unlinked.run(CollectiveKind::send, 2), Says("link.bandwidth"));
}

TEST_CASE("a device keeps its link's rate only on its own kind of link") {
  CHECK(Cluster("h100", "pcie").transfer(CollectiveKind::send, 2) == exactly(kBuffer / 64e9));
  CHECK(Cluster("l40s", "pcie").transfer(CollectiveKind::send, 2) == exactly(kBuffer / 32e9));
  const Setup set = load_setup({.hardware = "a100", .system = "pcie", .set = {"link.bandwidth=32 GB/s"}});
  CHECK(device_bandwidth(set.device.system, set.device.hardware).value == 32e9);
}

TEST_CASE("a system that is too small, or makes no sense, is refused") {
  const System two_nodes = system_from("base = 'dgx-h100'\nnodes = 2");
  CHECK_NOTHROW(require_devices(two_nodes, 16));
  CHECK_THROWS_WITH(require_devices(two_nodes, 17), Says("at most 16") && Says("nodes = 3"));
  CHECK_THROWS_WITH(require_devices(system_from("node.devices = 4"), 8),
                    Says("at most 4") && Says("network.bandwidth"));
  CHECK_THROWS_WITH(system_from("nodes = 2"), Says("node.devices"));
  CHECK_THROWS_WITH(system_from("node.fabric = 'torus'"), Says("node.axes"));
  CHECK_THROWS_WITH(system_from("base = 'tpu-2d-torus'\nnode.devices = 8"), Says("node.axes make 256"));
  CHECK_THROWS_WITH(system_from("base = 'dgx-h100'\nnode.fabric = 'mesh'"), Says("switch_reduces"));
  CHECK_THROWS_WITH(system_from("base = 'pcie'\nnetwork.oversubscription = 0.5"), Says("mine.toml:3"));
  CHECK_THROWS_WITH(load_system("dgx-h10", load_hardware("h100")), Says("dgx-h100"));
}

TEST_CASE("a SimGrid platform gives the routes, their rates and their latencies") {
  const Scratch folder;
  const auto on = [&](std::string_view attributes) {
    return Cluster("h100", platform_file(folder, cluster_of(attributes)));
  };
  const Cluster star = on(R"(bw="10GBps" lat="1us")");
  CHECK(star.transfer(CollectiveKind::all_gather, 4) == exactly(kBuffer * 3 / 4 / 10e9));
  CHECK(star.run(CollectiveKind::all_gather, 4).latency.value == exactly(3 * 3 * 2e-6));
  CHECK_THROWS_WITH(star.run(CollectiveKind::all_gather, 16), Says("has 12 hosts"));

  CHECK(on(R"(bw="10GBps" lat="0us" sharing_policy="SHARED")").transfer(CollectiveKind::all_reduce, 2) ==
        exactly(2 * kBuffer / 10e9));
  CHECK(on(R"(bw="10GBps" lat="0us" bb_bw="5GBps" bb_lat="0us")").transfer(CollectiveKind::all_to_all, 4) ==
        exactly(3 * kBuffer / 5e9));
  CHECK(on(R"(bw="10GBps" lat="0us" bb_bw="5GBps" bb_lat="0us" bb_sharing_policy="FATPIPE")")
            .transfer(CollectiveKind::send, 2, 2) == exactly(kBuffer / 5e9));
  // In the order gpu0, gpu1, gpu10, gpu11, gpu2, neighbours would not be next to each other in this ring.
  CHECK(on(R"(bw="10GBps" lat="1us" topology="TORUS" topo_parameters="12")")
            .run(CollectiveKind::send, 12)
            .latency.value == exactly(3 * 1e-6));
  CHECK(on(R"(bw="10TBps" lat="0us")").transfer(CollectiveKind::send, 2) == exactly(kBuffer / 450e9));
}

TEST_CASE("a platform's settings are passed over") {
  const Scratch folder;
  const std::string settings = fmt::format(
      R"(<config><prop id="tracing" value="yes"/><prop id="tracing/filename" value="{}"/></config>)",
      folder.path("trace"));
  const Cluster star("h100", platform_file(folder, cluster_of(R"(bw="7GBps" lat="0us")"), settings));
  CHECK(star.transfer(CollectiveKind::send, 2) == exactly(kBuffer / 7e9));
  CHECK(!std::filesystem::exists(folder.path("trace")));
}

TEST_CASE("a bad platform is the input's fault, and the next one still works") {
  const Scratch folder;
  const auto complaint = [&](const std::string& inside) -> std::string {
    try {
      Cluster("h100", platform_file(folder, inside)).run(CollectiveKind::all_reduce, 2);
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  };
  CHECK_THAT(complaint("<zone"), Says("platform.xml: SimGrid refuses it"));
  CHECK_THAT(complaint(cluster_of(R"(bw="fast" lat="0us")")), Says("line 4") && Says("fast"));
  CHECK_THAT(complaint(cluster_of(R"(bw="0GBps" lat="0us")")), Says("no bandwidth"));
  CHECK_THAT(
      complaint(R"(<zone id="z" routing="Full"><host id="a" speed="1f"/><host id="b" speed="1f"/></zone>)"),
      Says("no route from a to b"));
  CHECK_THAT(complaint("<config>"), Says("</config>"));
  CHECK_THROWS_WITH(Cluster("h100", folder.write("empty.xml", "")), Says("not a SimGrid platform"));
  CHECK(complaint(cluster_of(R"(bw="3GBps" lat="0us")")) == "accepted");
}

}  // namespace tilesim
