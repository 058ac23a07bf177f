#include "sim/fair_share.hpp"

#include <algorithm>

namespace tilesim::sim {
namespace {

constexpr double kRounding = 1e-12;

}  // namespace

// Gives each flow the rate that it would get if every resource were split evenly among its unsettled flows.
// Returns the lowest.
double FairShare::make_offers() {
  for (const auto& [flow, usages] : unsettled_) {
    for (const Usage& usage : usages) state_[usage.resource].load += usage.amount * flow->tasks;
  }
  double lowest = kUncapped;
  for (const auto& [flow, usages] : unsettled_) {
    double rate = network_.cap(flow->route);
    ResourceId limit = kNone;
    for (const Usage& usage : usages) {
      const double share = state_[usage.resource].spare / state_[usage.resource].load;
      limit = share < rate ? usage.resource : limit;
      rate = std::min(rate, share);
    }
    flow->rate = rate;
    flow->limit = limit;
    lowest = std::min(lowest, rate);
  }
  return lowest;
}

// Offers only rise as others settle, so one is final once it meets the cap or no flow on its limiting
// resource is offered less.
void FairShare::settle_bottlenecks() {
  for (const auto& [flow, usages] : unsettled_) {
    for (const Usage& usage : usages)
      state_[usage.resource].slowest = std::min(state_[usage.resource].slowest, flow->rate);
  }
  std::erase_if(unsettled_, [&](const Unsettled& one) {
    const Flow& flow = *one.flow;
    if (flow.limit != kNone && state_[flow.limit].slowest < flow.rate * (1 - kRounding)) return false;
    for (const Usage& usage : one.usages) {
      double& spare = state_[usage.resource].spare;
      spare = std::max(spare - usage.amount * flow.tasks * flow.rate, spare * kRounding);
    }
    return true;
  });
  for (const Unsettled& one : unsettled_) {
    for (const Usage& usage : one.usages)
      state_[usage.resource] = {state_[usage.resource].spare, 0, kUncapped};
  }
}

void FairShare::solve_alone(Flow& flow) const {
  flow.rate = network_.cap(flow.route);
  flow.limit = kNone;
  for (const Usage& usage : network_.usages(flow.route)) {
    const double share = network_.capacity(usage.resource) / (usage.amount * flow.tasks);
    if (share >= flow.rate) continue;
    flow.rate = share;
    flow.limit = usage.resource;
  }
}

// Progressive filling, with every local bottleneck settled in the same round.
void FairShare::solve(std::span<Flow> flows) {
  if (flows.size() == 1) return solve_alone(flows.front());
  unsettled_.clear();
  for (Flow& flow : flows) {
    unsettled_.push_back({&flow, network_.usages(flow.route)});
    for (const Usage& usage : unsettled_.back().usages)
      state_[usage.resource] = {network_.capacity(usage.resource), 0, kUncapped};
  }
  while (!unsettled_.empty()) {
    const double lowest = make_offers();
    // Mostly one resource holds back all the flows that their caps do not.
    if (std::ranges::all_of(unsettled_, [&](const Unsettled& one) {
          return one.flow->limit == kNone || one.flow->rate == lowest;
        }))
      return;
    settle_bottlenecks();
  }
}

}  // namespace tilesim::sim
