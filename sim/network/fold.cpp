// Colour refinement: a flow is coloured by the links that it crosses and a link by the flows that cross it,
// until no class splits.
#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "sim/network/flows.hpp"

namespace tilesim::sim {
namespace {

using Colour = std::uint64_t;

// SplitMix64's finaliser. A sum of mixed colours stands for their multiset.
Colour mix(Colour colour) {
  colour += 0x9e3779b97f4a7c15;
  colour = (colour ^ (colour >> 30)) * 0xbf58476d1ce4e5b9;
  colour = (colour ^ (colour >> 27)) * 0x94d049bb133111eb;
  return colour ^ (colour >> 31);
}

Colour colour_of(double number, std::size_t tag) { return mix(mix(std::bit_cast<Colour>(number)) + tag); }

// There are few, among very many links.
std::size_t distinct(const std::vector<Colour>& colours) {
  std::unordered_set<Colour> seen;
  std::unique_copy(colours.begin(), colours.end(), std::inserter(seen, seen.end()));
  return seen.size();
}

struct Colouring {
  std::vector<Colour> links;
  std::vector<Colour> flows;

  explicit Colouring(const Flows& all) {
    for (const Link& link : all.links()) links.push_back(colour_of(link.capacity.value, link.kind));
    for (const Flows::Flow& flow : all.flows()) flows.push_back(colour_of(flow.bytes.value, 0));
    for (std::size_t before = 0, now = distinct(links); now > before; now = distinct(links)) {
      before = now;
      refine(all);
    }
  }

  void refine(const Flows& all) {
    std::vector<Colour> loads(links.size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      const Flows::Flow& flow = all.flows()[i];
      Colour route = 0;
      for (const LinkId link : all.route(flow)) route += links[link];
      flows[i] = mix(mix(flows[i]) + route);
      for (const LinkId link : all.route(flow)) loads[link] += flows[i] * static_cast<Colour>(flow.copies);
    }
    for (std::size_t i = 0; i < links.size(); ++i) links[i] = mix(mix(links[i]) + loads[i]);
  }
};

}  // namespace

FoldedFlows fold(const Flows& flows) {
  const Colouring colours(flows);
  FoldedFlows folded;

  // The first link of each class stands for it.
  std::unordered_map<Colour, LinkId> link_classes;
  std::vector<std::optional<LinkId>> stands_for(flows.links().size());
  for (std::size_t link = 0; link < stands_for.size(); ++link) {
    const auto [entry, first] = link_classes.try_emplace(colours.links[link], folded.links.size());
    if (!first) continue;
    stands_for[link] = entry->second;
    folded.links.push_back(flows.links()[link]);
  }

  std::unordered_map<Colour, std::size_t> flow_classes;
  for (std::size_t i = 0; i < flows.flows().size(); ++i) {
    const Flows::Flow& flow = flows.flows()[i];
    // SimGrid never ends a flow of no bytes.
    if (!flow.bytes) continue;
    for (const LinkId link : flows.route(flow)) {
      if (!stands_for[link]) continue;
      const auto [entry, first] = flow_classes.try_emplace(colours.flows[i], folded.flows.size());
      if (first) folded.flows.push_back({flow.bytes, {}});
      auto& crossings = folded.flows[entry->second].crossings;
      auto crossing = std::ranges::find(crossings, *stands_for[link], &FoldedFlows::Crossing::link);
      if (crossing == crossings.end()) crossing = crossings.insert(crossing, {*stands_for[link], 0});
      crossing->flows += flow.copies;
    }
  }
  return folded;
}

}  // namespace tilesim::sim
