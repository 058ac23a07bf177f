// Max-min fair rates: no task can go faster without slowing one that is no faster than it.
#pragma once

#include <span>
#include <vector>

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
  explicit FairShare(const Network& network) : network_(network), state_(network.resources()) {}

  void solve(std::span<Flow> flows);

 private:
  struct Resource {
    double spare;    // capacity not yet given to a settled flow
    double load;     // amount that the unsettled flows take per unit of rate
    double slowest;  // the lowest offer among them
  };

  template <class Action>
  void for_usages(const Flow& flow, const Action& action) {
    for (const Usage& usage : network_.usages(flow.route)) action(state_[usage.resource], usage);
  }
  void offer(Flow& flow);

  const Network& network_;
  std::vector<Resource> state_;
  std::vector<Flow*> unsettled_;
};

}  // namespace tilesim::sim
