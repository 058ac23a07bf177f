// Transfers that start together and share links.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/units.hpp"

namespace tilesim::sim {

using LinkId = std::uint32_t;

// One direction of a link.
struct Link {
  Bandwidth capacity;
  std::size_t kind = 0;  // links of one kind are derated together
};

// Holds every flow of every device, and so is laid out flat.
class Flows {
 public:
  struct Flow {
    Bytes bytes;
    Count copies;  // equal flows on the same route
    std::size_t first;
    std::size_t hops;
  };

  LinkId add_link(Link link) {
    links_.push_back(link);
    return static_cast<LinkId>(links_.size() - 1);
  }
  void add_flow(Bytes bytes, std::span<const LinkId> route, Count copies = 1) {
    flows_.push_back({bytes, copies, hops_.size(), route.size()});
    hops_.insert(hops_.end(), route.begin(), route.end());
  }

  const std::vector<Link>& links() const { return links_; }
  const std::vector<Flow>& flows() const { return flows_; }
  std::span<const LinkId> route(const Flow& flow) const {
    return std::span(hops_).subspan(flow.first, flow.hops);
  }

 private:
  std::vector<Link> links_;
  std::vector<Flow> flows_;
  std::vector<LinkId> hops_;
};

// One link for each class of alike links, and one flow for each class of alike flows.
struct FoldedFlows {
  struct Crossing {
    LinkId link;
    Count flows;  // of this class, on any one link of that class
  };
  struct Flow {
    Bytes bytes;
    std::vector<Crossing> crossings;
  };

  std::vector<Link> links;
  std::vector<Flow> flows;
};

// Loses nothing: under max-min sharing, flows that symmetry cannot tell apart run at the same rate
// throughout.
FoldedFlows fold(const Flows& flows);

// When the last flow ends, by SimGrid, if each link keeps the share of its capacity that `shares` gives its
// kind. Flows that never meet an unlike one do not reach SimGrid, nor those that differ from earlier ones
// only in scale. Safe on any thread.
Seconds drain_time(const FoldedFlows& flows, std::span<const double> shares);

}  // namespace tilesim::sim
