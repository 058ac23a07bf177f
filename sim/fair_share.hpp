// Max-min fair rates: no task can go faster without slowing one that is no faster than it.
#pragma once

#include <memory_resource>
#include <span>

#include "sim/task_graph.hpp"

namespace tilesim::sim {

// The tasks that are draining along one route.
struct Flow {
  RouteId route = kNone;
  std::uint32_t tasks = 0;
  double rate = 0;           // of each task; an output
  ResourceId limit = kNone;  // what holds the rate down, or kNone for the route's cap; an output
};

class FairShare {
 public:
  explicit FairShare(const Network& network,
                     std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : network_(network), state_(network.resources(), memory), unsettled_(memory) {
    unsettled_.reserve(network.routes());
  }

  void solve(std::span<Flow> flows);

 private:
  struct Resource {
    double spare;    // capacity not yet given to a settled flow
    double load;     // amount that the unsettled flows take per unit of rate
    double slowest;  // the lowest offer among them
  };
  struct Unsettled {
    Flow* flow;
    std::span<const Usage> usages;
  };

  double make_offers();
  void settle_bottlenecks();
  void solve_alone(Flow& flow) const;

  const Network& network_;
  std::pmr::vector<Resource> state_;
  std::pmr::vector<Unsettled> unsettled_;
};

}  // namespace tilesim::sim
