#include "workloads/ops/collective/choice.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilesim {
namespace {

bool on_pcie(const Device& device) { return device.system.node.fabric == Fabric::pcie; }

double expected_speed(const RingTuning& ring, const Device& device) {
  return on_pcie(device) ? ring.pcie_speed : ring.speed;
}

// An engine's kernels read their peers' memory, which is too slow for more than a pair on PCIe.
std::optional<Method> own_kernel(const Collective& collective, const Device& device,
                                 const CollectiveLibrary& library) {
  const bool pair = collective.devices == 2;
  if (!library.own_all_reduce || collective.devices > library.own_devices ||
      collective.bytes >= library.own_limit || (on_pcie(device) && !pair))
    return std::nullopt;
  return pair || collective.bytes * as_double(collective.devices) < library.one_shot_limit ? Method::one_shot
                                                                                           : Method::two_shot;
}

void add_protocols(std::vector<Candidate>& found, Method method, const Device& device,
                   const CollectiveLibrary& library) {
  const std::size_t before = found.size();
  for (const Protocol protocol : all_values<Protocol>()) {
    if (library.protocols[protocol] && expected_speed(library.tuning[protocol], device) > 0)
      found.push_back({method, protocol});
  }
  if (found.size() == before) found.push_back({method, Protocol::simple});
}

// What the library's tables say of a way. They select, and never enter a time.
struct Expectation {
  Seconds latency;
  Bandwidth rate;  // of the buffer
};

class Tuner {
 public:
  Tuner(const Collective& collective, const Device& device, const CollectiveLibrary& library, Spread spread)
      : collective_(collective),
        device_(device),
        library_(library),
        spread_(spread),
        passes_(collective.kind == CollectiveKind::all_reduce ? 2 : 1),
        link_(device_bandwidth(device.system, device.hardware)) {}

  Expectation of(Candidate candidate) const {
    constexpr double kTree = 0.92;
    constexpr double kPat = 0.75;
    const RingTuning& tuning = library_.tuning[candidate.protocol];
    const double devices = as_double(collective_.devices);
    const double nodes = as_double(spread_.nodes);
    const double ring_bytes = passes_ * (devices - 1) / devices;
    const Seconds between_nodes = tuning.tree_network_hop * std::log2(nodes);
    switch (candidate.method) {
      case Method::in_switch:
        // Between two nodes a tree sends the buffer once.
        return {library_.in_switch_base + between_nodes * 2,
                std::min(link_ * library_.in_switch_speed / ring_bytes,
                         network() * (spread_.nodes == 2 ? kTree : kTree / 2))};
      case Method::tree:
        return {tuning.base + (tuning.tree_hop * (devices / nodes - 1) + between_nodes) * 2,
                bus(candidate.protocol) * (kTree / 2)};
      case Method::pat:
        return {tuning.base + between_nodes, bus(candidate.protocol) * kPat / ring_bytes};
      default: {
        const Seconds hop = on_pcie(device_) ? tuning.pcie_hop : tuning.hop;
        return {tuning.base + (hop * (devices - nodes) + tuning.network_hop * (nodes - 1)) * passes_,
                bus(candidate.protocol) / ring_bytes};
      }
    }
  }

 private:
  // Of the NICs that a group has in a node. A platform's are not known.
  Bandwidth network() const {
    const FatTree& tree = device_.system.network;
    if (spread_.nodes == 1) return Bandwidth{std::numeric_limits<double>::infinity()};
    return device_.system.platform
               ? link_
               : tree.bandwidth * as_double(ceil_div(spread_.in_node, tree.devices_per_nic));
  }

  Bandwidth bus(Protocol protocol) const {
    return std::min(link_ * expected_speed(library_.tuning[protocol], device_),
                    network() * kPayload[protocol]);
  }

  const Collective& collective_;
  const Device& device_;
  const CollectiveLibrary& library_;
  Spread spread_;
  double passes_;
  Bandwidth link_;
};

// The library gives a way up once it expects one with more bandwidth to be as quick, which is often too soon.
// Those with more bandwidth always stay, so that faster links never make a choice worse.
void drop_outgrown(std::vector<Candidate>& found, const Tuner& tuner, Bytes bytes) {
  std::vector<Expectation> all(found.size());
  std::ranges::transform(found, all.begin(), [&](Candidate candidate) { return tuner.of(candidate); });
  std::erase_if(found, [&](Candidate candidate) {
    const Expectation own = tuner.of(candidate);
    return std::ranges::any_of(all, [&](const Expectation& other) {
      return other.rate > own.rate && other.latency + bytes / other.rate <= own.latency + bytes / own.rate;
    });
  });
}

}  // namespace

std::vector<Candidate> candidates_for(const Collective& collective, const Device& device,
                                      const CollectiveLibrary& library) {
  const Node& node = device.system.node;
  if (node.fabric == Fabric::torus) return {{Method::torus}};
  if (collective.kind == CollectiveKind::all_to_all || collective.kind == CollectiveKind::send)
    return {{Method::point_to_point}};

  const Spread spread = spread_of(collective, device);
  const bool one_node = spread.nodes == 1;
  const bool all_reduce = collective.kind == CollectiveKind::all_reduce;
  if (all_reduce && one_node) {
    if (const auto method = own_kernel(collective, device, library)) return {{*method}};
  }

  std::vector<Candidate> found;
  const bool ring = library.algorithms[Algorithm::ring];
  if (all_reduce && library.algorithms[Algorithm::in_switch] && node.switch_reduces &&
      spread.in_node >= library.in_switch_devices)
    found.push_back({Method::in_switch});
  // In one node a tree is a chain, with as many steps as the ring and less bandwidth.
  if (all_reduce && library.algorithms[Algorithm::tree] && !(one_node && ring))
    add_protocols(found, Method::tree, device, library);
  if (ring || found.empty()) add_protocols(found, Method::ring, device, library);
  if (!all_reduce && library.pat && spread.nodes == collective.devices && collective.devices > 2)
    found.push_back({Method::pat});
  drop_outgrown(found, Tuner(collective, device, library, spread), collective.bytes);
  return found;
}

}  // namespace tilesim
