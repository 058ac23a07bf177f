// Devices joined by links: equal nodes on a fat tree, or whatever a SimGrid platform file describes.
#pragma once

#include <memory>
#include <string>

#include "hw_models/devices/hardware.hpp"
#include "sim/network/platform.hpp"
#include "support/fields.hpp"

namespace tilesim {

enum class Fabric { switched, pcie, mesh, torus };
constexpr auto names_of(Fabric /*unused*/) { return names("switch", "pcie", "mesh", "torus"); }

// Devices that reach each other without the network: a server, a rack or a pod.
// The meaning of every member is in system.cpp.
struct Node {
  Fabric fabric = Fabric::switched;
  Count devices = 0;
  Seconds latency;
  Bandwidth bandwidth;
  Bandwidth fallback_bandwidth;
  bool switch_reduces = false;
  std::vector<Count> axes;
  Count wrap = 0;
  bool wrap_together = false;
};

struct FatTree {
  Bandwidth bandwidth;
  Count devices_per_nic = 1;
  Seconds latency;
  Count leaf_nodes = 32;
  double oversubscription = 1;
};

// The cluster on which a preset's collectives were measured. It says nothing of a system that differs.
struct MeasuredCluster {
  std::string device;
  Count devices = 0;  // at most
};

struct System {
  std::string name;
  std::string source;
  Count nodes = 0;
  Node node;
  FatTree network;
  std::shared_ptr<const sim::Platform> platform;  // if set, it takes the place of the nodes and the network
  MeasuredCluster measured;
};

Catalog system_catalog();

// A preset, a TOML file, or a SimGrid platform, whose name ends in .xml. An empty name gives the hardware's
// usual system.
System load_system(std::string_view preset_or_path, const Hardware& hardware);

// Applies --set.
void change_system(System& system, const Settings& settings);

Fields fields_of(System& system);

// Throws InputError, with the numbers that would work, if the system cannot hold this many devices.
void require_devices(const System& system, Count devices);
// 0 for no limit.
Count most_devices(const System& system);

// What one device can send into its node, over all its links together.
Bandwidth device_bandwidth(const System& system, const Hardware& hardware);

}  // namespace tilesim
