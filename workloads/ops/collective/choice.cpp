#include "workloads/ops/collective/choice.hpp"

#include <algorithm>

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

// The library gives a way up once it expects one with more bandwidth to be as quick, which is often too soon.
// Those with more bandwidth always stay, so that faster links never make a choice worse.
void drop_outgrown(std::vector<Candidate>& found, const Collective& collective, const Device& device,
                   const CollectiveLibrary& library) {
  const double steps = product(collective.kind == CollectiveKind::all_reduce ? 2 : 1, collective.devices - 1);
  const Seconds at_link_rate = collective.bytes * steps / as_double(collective.devices) /
                               device_bandwidth(device.system, device.hardware);
  const auto speed = [&](Candidate candidate) {
    return candidate.method == Method::in_switch ? library.in_switch_speed
                                                 : expected_speed(library.tuning[candidate.protocol], device);
  };
  const auto expected = [&](Candidate candidate) {
    const RingTuning& ring = library.tuning[candidate.protocol];
    const Seconds latency = candidate.method == Method::in_switch
                                ? library.in_switch_base
                                : ring.base + (on_pcie(device) ? ring.pcie_hop : ring.hop) * steps;
    return latency + at_link_rate / speed(candidate);
  };
  const std::vector<Candidate> all = found;
  std::erase_if(found, [&](Candidate candidate) {
    return std::ranges::any_of(all, [&](Candidate other) {
      return speed(other) > speed(candidate) && expected(other) <= expected(candidate);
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
  // Across nodes the library's expectations come from its search of the topology, and are taken to be right.
  if (one_node) drop_outgrown(found, collective, device, library);
  return found;
}

}  // namespace tilesim
