// Devices whose links reach their nominal rates and whose software costs nothing, so that closed forms hold.
#pragma once

#include "catch.hpp"
#include "scratch.hpp"
#include "workloads/ops/collective/timing.hpp"
#include "workloads/run/setup.hpp"

namespace tilesim {

inline constexpr double kBuffer = 1e9;

inline Approx exactly(double value) { return Approx(value).epsilon(1e-6); }

struct Cluster {
  Setup setup;

  explicit Cluster(const std::string& hardware, const std::string& system = "")
      : setup(load_setup({.hardware = hardware, .stack = "nccl", .system = system})) {
    const double free = std::numeric_limits<double>::infinity();
    const FabricProfile ideal{
        .sustained = 1, .send_share = 1, .ll_share = 1, .copy_speed = free, .send_copy_speed = free};
    setup.device.profile.link = {
        .direct = ideal,
        .pcie = ideal,
        .kernel_latency = {},
        .ll128_share = 1,
        .ll128_step = {},
        .flag_pass = {},
        .fill = 0,
        .switch_share = 1,
        .switch_latency = {},
        .torus_share = 1,
        .network_share = 1,
        .cluster = {
            .proxy_step = {}, .core_share = free, .send_share = 1, .round_latency = {}, .switch_peer = {}}};
    offer("ring", "simple");
    library().tree_share = 1;
    library().pat = false;
  }

  CollectiveLibrary& library() { return setup.stack.collectives; }
  FatTree& network() { return setup.device.system.network; }

  Cluster& offer(std::string_view algorithms, std::string_view protocols) {
    fields_of(setup.stack).set("collectives.algorithms", algorithms);
    fields_of(setup.stack).set("collectives.protocols", protocols);
    return *this;
  }

  Communication run(CollectiveKind kind, Count devices, Count stride = 1, Count world = 0,
                    double bytes = kBuffer) const {
    return time_collective({kind, Bytes{bytes}, devices, stride, world > 0 ? world : devices * stride},
                           setup.device, setup.stack);
  }
  double transfer(CollectiveKind kind, Count devices, Count stride = 1, Count world = 0) const {
    return run(kind, devices, stride, world).transfer.value;
  }
};

inline std::string platform_file(const Scratch& folder, std::string_view inside,
                                 std::string_view before = "") {
  return folder.write("platform.xml", fmt::format(R"(<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "simgrid.dtd">
<platform version="4.1">{}
{}
</platform>
)",
                                                  before, inside));
}

}  // namespace tilesim
