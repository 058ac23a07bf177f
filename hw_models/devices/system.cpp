#include "hw_models/devices/system.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include "support/limits.hpp"

namespace tilesim {
namespace {

// A hardware file need not name a system. PCIe 5 carries 64 GB/s, so faster links are taken to meet in a
// switch.
std::string usual_system(const Hardware& hardware) {
  if (!hardware.system.empty()) return hardware.system;
  return hardware.link_bandwidth > Bandwidth{64e9} ? "dgx-a100" : "pcie";
}

void settle(System& system) {
  Node& node = system.node;
  if (node.fabric == Fabric::torus) {
    if (node.axes.empty() || node.axes.size() > 3) throw InputError("node.axes: a torus has one to three");
    std::ranges::sort(node.axes);
    node.devices = std::reduce(node.axes.begin(), node.axes.end(), Count{1}, std::multiplies{});
    if (node.devices > limits::kDevices) throw InputError("node.axes: over {} devices", limits::kDevices);
  }
  if (node.devices == 0) throw InputError("lacks 'node.devices'; 'base' can supply it");
  if (node.switch_reduces && node.fabric != Fabric::switched)
    throw InputError("node.switch_reduces: must be false where node.fabric is '{}'", name_of(node.fabric));
  if (system.nodes > 1 && !system.network.bandwidth)
    throw InputError("{} nodes need a 'network.bandwidth' above 0", system.nodes);
}

System read_system(std::string_view preset_or_path) {
  System system;
  const std::filesystem::path path(preset_or_path);
  if (lower(path.extension().string()) == ".xml") {
    system.name = path.stem().string();
    system.platform = std::make_shared<const sim::Platform>(sim::read_platform(path.string()));
    return system;
  }
  const Fields fields = fields_of(system);
  bool sized = false;
  for (Document& document : system_catalog().open_with_bases(preset_or_path)) {
    system.name = document.preset ? document.origin : std::filesystem::path(document.origin).stem().string();
    system.measured = {};
    if (const auto device = document.preset ? document.take("measured.device") : std::nullopt)
      system.measured = {*device, parse_count(document.take("measured.devices").value())};
    fields.set(document);
    const auto gives = [&](const char* key) {
      return std::ranges::count(document.entries, key, &Entry::key) > 0;
    };
    sized = gives("node.devices") || (sized && !gives("node.axes"));
  }
  const Count given = system.node.devices;
  at_place(preset_or_path, [&] {
    settle(system);
    if (sized && given != system.node.devices)
      throw InputError("node.devices: is {}, and node.axes make {}", given, system.node.devices);
  });
  return system;
}

}  // namespace

Fields fields_of(System& system) {
  constexpr Bounds kLatency{0, 1};
  constexpr Bounds kCount{1, limits::kDevices};
  Fields fields;
  fields.add("name", system.name, "name of the system in results");
  fields.add("source", system.source, "where the system's figures come from");
  if (system.platform) return fields;
  fields.add("nodes", system.nodes, {0, limits::kDevices}, "number of nodes; 0 for as many as a run needs");
  Node& node = system.node;
  fields.add("node.fabric", node.fabric,
             "how a node's devices are joined: switch (as by NVSwitch), pcie, mesh or torus");
  fields.add("node.devices", node.devices, kCount,
             "devices in a node, which reach each other without the network");
  fields.add("node.latency", node.latency, kLatency,
             "one-way latency between neighbouring devices of a node");
  fields.add("node.bandwidth", node.bandwidth, {},
             "bandwidth of each device within its node, per direction; 0 for its link.bandwidth");
  fields.add("node.fallback_bandwidth", node.fallback_bandwidth, {},
             "node.bandwidth for a device that normally uses another fabric, such as SXM on PCIe");
  fields.add("node.switch_reduces", node.switch_reduces,
             "the node's switch can reduce and multicast, as with NVLink SHARP (NVLS)");
  fields.add("node.axes", node.axes, kCount,
             "devices along each axis of the whole torus; a smaller run gets a slice of it");
  fields.add("node.wrap", node.wrap, {0, limits::kDevices},
             "a torus slice's axis wraps round if its length is a multiple of this; 0 for never");
  fields.add("node.wrap_together", node.wrap_together, "no axis of a torus slice wraps round unless all do");
  FatTree& network = system.network;
  fields.add("network.bandwidth", network.bandwidth, {},
             "bandwidth of one NIC, per direction; 0 for no network between nodes");
  fields.add("network.devices_per_nic", network.devices_per_nic, kCount, "devices that share one NIC");
  fields.add("network.latency", network.latency, kLatency,
             "one-way latency between devices in different nodes");
  fields.add("network.leaf_nodes", network.leaf_nodes, kCount, "nodes under one group of leaf switches");
  fields.add("network.oversubscription", network.oversubscription, {1, 1e6},
             "bandwidth from the nodes into their leaf switches, divided by that on to the spine");
  return fields;
}

System load_system(std::string_view preset_or_path, const Hardware& hardware) {
  const auto usual = [&] { return at_place("system", [&] { return read_system(usual_system(hardware)); }); };
  if (preset_or_path.empty()) return usual();
  System system = read_system(preset_or_path);
  Node& node = system.node;
  // An SXM module on PCIe does not keep the rate of its NVLink.
  const bool changed = std::ranges::count(hardware.changes, "link.bandwidth") > 0;
  if (node.fallback_bandwidth && !node.bandwidth && !changed && usual().node.fabric != node.fabric)
    node.bandwidth = node.fallback_bandwidth;
  return system;
}

void change_system(System& system, const Settings& settings) {
  if (settings.empty()) return;
  if (system.platform)
    throw InputError("{}: {} is a SimGrid platform, so change that file", settings.front().first,
                     system.name);
  const Fields fields = fields_of(system);
  for (const auto& [key, text] : settings) fields.set(key, text);
  system.measured = {};
  const Count asked = system.node.devices;
  settle(system);
  if (asked != system.node.devices && std::ranges::count(settings, "node.devices", &Setting::first) > 0)
    throw InputError("node.devices: is {}, and node.axes make {}", asked, system.node.devices);
}

Count most_devices(const System& system) {
  if (system.platform) return std::max<Count>(sim::count_hosts(*system.platform), 1);
  return (system.network.bandwidth ? system.nodes : 1) * system.node.devices;
}

void require_devices(const System& system, Count devices) {
  if (devices <= 1) return;
  if (system.platform) {
    const Count hosts = sim::count_hosts(*system.platform);
    if (devices <= hosts) return;
    throw InputError("needs {} devices, and {} has {} hosts; use at most {} devices, or add {} hosts",
                     devices, system.platform->path, hosts, std::max<Count>(hosts, 1), devices - hosts);
  }
  const Count nodes = system.network.bandwidth ? system.nodes : 1;
  const Count most = most_devices(system);
  if (nodes == 0 || devices <= most) return;
  throw InputError(
      "needs {} devices, and system {} has {} ({} x {}); use at most {}, or give it nodes = {}{}", devices,
      system.name, most, nodes, system.node.devices, most, ceil_div(devices, system.node.devices),
      system.network.bandwidth ? "" : " and a network.bandwidth");
}

Bandwidth device_bandwidth(const System& system, const Hardware& hardware) {
  const Bandwidth bandwidth = system.node.bandwidth ? system.node.bandwidth : hardware.link_bandwidth;
  if (bandwidth < Bandwidth{1})
    throw InputError("link.bandwidth: {} has none, and several devices need it", hardware.name);
  return bandwidth;
}

}  // namespace tilesim
