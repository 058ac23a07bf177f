#include "sim/fair_share.hpp"

#include <algorithm>

#include "catch.hpp"
#include "random_flows.hpp"
#include "sim/task_heaps.hpp"

using namespace tilesim::sim;

// Rates are max-min fair exactly when they are feasible and each flow is at its cap, or is the fastest on
// some full resource.
TEST_CASE("rates are feasible, and every flow has a bottleneck") {
  constexpr double kSlack = 1e-9;
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    const TaskGraph graph = random_flows(seed, true);
    const Network& network = graph.network();
    std::vector<Flow> flows;
    for (RouteId route = 0; route < network.routes(); ++route)
      flows.push_back({route, 1 + (seed + route) % 5});
    FairShare(network).solve(flows);

    std::vector<double> load(network.resources());
    std::vector<double> fastest(network.resources());
    for (const Flow& flow : flows) {
      for (const auto [resource, amount] : network.usages(flow.route)) {
        load[resource] += flow.rate * flow.tasks * amount / network.capacity(resource);
        fastest[resource] = std::max(fastest[resource], flow.rate);
      }
    }
    CHECK(std::ranges::max(load) <= 1 + kSlack);
    for (const Flow& flow : flows) {
      CHECK(flow.rate <= network.cap(flow.route));
      if (flow.limit == kNone) {
        CHECK(flow.rate == network.cap(flow.route));
      } else {
        CHECK(load[flow.limit] >= 1 - kSlack);
        CHECK(flow.rate >= fastest[flow.limit] * (1 - kSlack));
      }
    }
  }
}

TEST_CASE("interleaved heaps each give up their tasks by key and then by id") {
  constexpr TaskId kTasks = 300;
  std::mt19937 random(1);
  TaskHeaps heaps(kTasks);
  std::array<TaskId, 2> tops{kNone, kNone};
  std::array<std::vector<std::pair<double, TaskId>>, 2> held;
  for (TaskId task = 0; task < kTasks; ++task) {
    const std::size_t heap = random() % 2;
    held[heap].emplace_back(static_cast<double>(random() % 20), task);
    heaps.push(tops[heap], task, held[heap].back().first);
    if (random() % 3 != 0) continue;
    const auto least = std::ranges::min_element(held[heap]);
    CHECK(heaps.pop(tops[heap]) == least->second);
    held[heap].erase(least);
  }
}
