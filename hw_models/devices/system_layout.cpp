#include "hw_models/devices/system_layout.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace tilesim {
namespace {

// The lengths, shortest first, of the most compact slice of exactly this many devices; empty if none fits.
std::vector<Count> slice_of(Count devices, std::span<const Count> limits, Count shortest = 1) {
  if (limits.size() == 1)
    return devices >= shortest && devices <= limits[0] ? std::vector{devices} : std::vector<Count>{};
  const auto girth = [](const std::vector<Count>& lengths) {
    return std::reduce(lengths.begin(), lengths.end());
  };
  std::vector<Count> best;
  for (Count length = shortest; length <= limits[0]; ++length) {
    if (devices % length != 0) continue;
    std::vector<Count> slice = slice_of(devices / length, limits.subspan(1), length);
    if (slice.empty()) continue;
    slice.insert(slice.begin(), length);
    if (best.empty() || girth(slice) < girth(best)) best = slice;
  }
  return best;
}

std::vector<TorusAxis> torus_axes(const Node& node, Count devices) {
  std::vector<Count> lengths;
  for (Count size = std::min(devices, node.devices); lengths.empty(); ++size)
    lengths = slice_of(size, node.axes);
  const auto closes = [&](Count length) { return node.wrap > 0 && length % node.wrap == 0; };
  const bool may_wrap = !node.wrap_together || std::ranges::all_of(lengths, closes);
  std::vector<TorusAxis> axes;
  for (Count stride = 1; const Count length : lengths) {
    axes.push_back({length, stride, may_wrap && closes(length)});
    stride *= length;
  }
  return axes;
}

// Makes each link when a route first crosses it.
class RouteFinder {
 public:
  RouteFinder(const System& system, const SystemLayout& layout, Bandwidth bandwidth)
      : system_(system), layout_(layout), bandwidth_(bandwidth) {}

  RoutedTransfers through_nodes(std::span<const Transfer> transfers) && {
    for (const auto& [from, to, bytes, copies] : transfers) {
      route_.clear();
      if (from == kSwitch || to == kSwitch || layout_.node_of(from) == layout_.node_of(to)) {
        cross_node(from, to);
      } else {
        cross_network(from, to);
      }
      routed_.flows.add_flow(bytes, route_, copies);
    }
    return std::move(routed_);
  }

  RoutedTransfers through_platform(std::span<const Transfer> transfers) && {
    std::vector<std::pair<Count, Count>> pairs;
    for (const Transfer& transfer : transfers) pairs.emplace_back(transfer.from, transfer.to);
    const sim::PlatformRoutes found = sim::find_routes(*system_.platform, pairs);
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      const auto& [from, to, bytes, copies] = transfers[i];
      route_.clear();
      cross_ports(from, to);
      for (const sim::LinkId link : found.routes[i].links) {
        const auto [bandwidth, shared] = found.links[link];
        if (shared) {
          cross(Part::platform, link, 0, bandwidth);
        } else {
          route_.push_back(routed_.flows.add_link({bandwidth * as_double(copies), index_of(Medium::node)}));
          routed_.link_names.push_back(-1);
        }
      }
      routed_.flows.add_flow(bytes, route_, copies);
      routed_.mean_latency += found.routes[i].latency / as_double(transfers.size());
      routed_.longest_latency = std::max(routed_.longest_latency, found.routes[i].latency);
    }
    return std::move(routed_);
  }

 private:
  // A link is known by its part, its owner and a number below 2^17. The network's parts come last.
  enum class Part { port, pair, torus, platform, nic, uplink };
  static constexpr Count kOut = 0;
  static constexpr Count kIn = 1;

  void cross(Part part, Count owner, Count number, Bandwidth capacity) {
    const auto [entry, first] = links_.try_emplace((owner << 20) + (number << 3) + static_cast<Count>(part));
    if (first) {
      entry->second =
          routed_.flows.add_link({capacity, index_of(part < Part::nic ? Medium::node : Medium::network)});
      routed_.link_names.push_back(entry->first);
    }
    route_.push_back(entry->second);
  }

  void cross_ports(Count from, Count to) {
    if (from != kSwitch) cross(Part::port, from, kOut, bandwidth_);
    if (to != kSwitch) cross(Part::port, to, kIn, bandwidth_);
  }

  void cross_node(Count from, Count to) {
    const Count devices = system_.node.devices;
    if (layout_.fabric() == Fabric::torus) {
      cross_torus(from, to);
    } else if (layout_.fabric() == Fabric::mesh) {
      cross(Part::pair, from, to % devices, bandwidth_ / as_double(devices - 1));
    } else {
      cross_ports(from, to);
    }
  }

  // One axis after another, the shorter way round; neighbours settle a tie in opposite ways.
  void cross_torus(Count at, Count to) {
    const Bandwidth capacity = bandwidth_ / product(2, layout_.axes().size());
    for (Count number = 0; const TorusAxis& axis : layout_.axes()) {
      const Count start = axis.position(at);
      const Count ahead = (axis.position(to) - start + axis.length) % axis.length;
      const bool up = axis.wraps ? 2 * ahead < axis.length || (2 * ahead == axis.length && start % 2 == 0)
                                 : axis.position(to) > start;
      for (Count position = start; position != axis.position(to);) {
        cross(Part::torus, at, 2 * number + (up ? 1 : 0), capacity);
        const Count next = (position + (up ? 1 : axis.length - 1)) % axis.length;
        at += (next - position) * axis.stride;
        position = next;
      }
      ++number;
    }
  }

  // Traffic spreads evenly over a leaf group's links to the spine, so they count as one.
  void cross_network(Count from, Count to) {
    const FatTree& network = system_.network;
    const Count nics = ceil_div(system_.node.devices, network.devices_per_nic);
    const auto nic = [&](Count device) {
      return layout_.node_of(device) * nics + device % system_.node.devices / network.devices_per_nic;
    };
    const auto leaf = [&](Count device) { return layout_.node_of(device) / network.leaf_nodes; };
    if (layout_.fabric() == Fabric::pcie) cross_ports(from, to);
    cross(Part::nic, nic(from), kOut, network.bandwidth);
    cross(Part::nic, nic(to), kIn, network.bandwidth);
    if (network.oversubscription == 1 || leaf(from) == leaf(to)) return;
    const Bandwidth uplink = network.bandwidth * product(nics, network.leaf_nodes) / network.oversubscription;
    cross(Part::uplink, leaf(from), kOut, uplink);
    cross(Part::uplink, leaf(to), kIn, uplink);
  }

  const System& system_;
  const SystemLayout& layout_;
  Bandwidth bandwidth_;
  RoutedTransfers routed_;
  std::unordered_map<Count, sim::LinkId> links_;
  std::vector<sim::LinkId> route_;
};

}  // namespace

SystemLayout::SystemLayout(const System& system, Bandwidth device_bandwidth, Count devices)
    : system_(system), bandwidth_(device_bandwidth) {
  if (fabric() == Fabric::torus) axes_ = torus_axes(system.node, devices);
}

Count SystemLayout::period() const {
  if (system_.platform) return 0;
  return system_.node.devices * (system_.network.oversubscription > 1 ? system_.network.leaf_nodes : 1);
}

RoutedTransfers SystemLayout::route(std::span<const Transfer> transfers) const {
  RouteFinder router(system_, *this, bandwidth_);
  return system_.platform ? std::move(router).through_platform(transfers)
                          : std::move(router).through_nodes(transfers);
}

}  // namespace tilesim
