// The engine against closed forms.
#include <algorithm>

#include "catch.hpp"
#include "random_flows.hpp"

using namespace tilesim;
using namespace tilesim::sim;

namespace {

constexpr Ticks kSecond = 1'000'000'000'000;

RouteId route_through(TaskGraph& graph, const std::vector<Usage>& usages, double cap = kUncapped) {
  return graph.network().add_route(usages, cap);
}

}  // namespace

TEST_CASE("an empty graph takes no time") { CHECK(run(TaskGraph{}) == 0); }

TEST_CASE("a task waits out its latency, then drains at its narrowest resource or its cap") {
  TaskGraph graph;
  const ResourceId wide = graph.network().add_resource(100);
  const ResourceId narrow = graph.network().add_resource(40);
  const TaskId bound = graph.add_task(
      {.latency = kSecond, .route = route_through(graph, {{wide, 1}, {narrow, 2}}), .work = 60});
  const TaskId capped = graph.add_task({.route = route_through(graph, {{wide, 1}}, 5), .work = 10}, {bound});
  const Recorder seen = recorded(graph);
  CHECK(seen.starts == std::vector{kSecond, 4 * kSecond});
  CHECK(seen.ends == std::vector{4 * kSecond, 6 * kSecond});
  CHECK(seen.limits[bound] == narrow);
  CHECK(seen.limits[capped] == kNone);
}

TEST_CASE("tasks share a resource evenly, and take up what one leaves") {
  TaskGraph graph;
  const RouteId route = route_through(graph, {{graph.network().add_resource(6), 1}});
  for (const double work : {2, 5, 11}) graph.add_task({.route = route, .work = work});
  CHECK(recorded(graph).ends == std::vector{kSecond, 2 * kSecond, 3 * kSecond});
}

TEST_CASE("a late task slows one that is already draining") {
  TaskGraph graph;
  const RouteId route = route_through(graph, {{graph.network().add_resource(2), 1}});
  graph.add_task({.route = route, .work = 6});
  graph.add_task({.latency = kSecond, .route = route, .work = 2});
  CHECK(recorded(graph).ends == std::vector{4 * kSecond, 3 * kSecond});
}

TEST_CASE("dependencies make the time that of the longest path") {
  TaskGraph graph;
  const TaskId first = graph.add_task({.work = 1}, {kNone});
  const TaskId slow = graph.add_task({.work = 5}, {first});
  const TaskId idle =
      graph.add_task({.route = route_through(graph, {{graph.network().add_resource(1), 1}})}, {first});
  graph.add_task({.latency = kSecond, .work = 1}, {slow, idle});
  CHECK(run(graph) == 8 * kSecond);
}

TEST_CASE("a slot runs its tasks in waves") {
  TaskGraph graph;
  const SlotId slot = graph.add_slot(4);
  for (int task = 0; task < 9; ++task) graph.add_task({.slot = slot, .work = 1});
  CHECK(run(graph) == 3 * kSecond);
}

TEST_CASE("a slot serves by arrival and then by id, and latencies overlap in its queue") {
  TaskGraph graph;
  const SlotId slot = graph.add_slot();
  for (const Ticks latency : {3, 2, 1, 2})
    graph.add_task({.latency = latency * kSecond, .slot = slot, .work = 10});
  const Recorder seen = recorded(graph);
  CHECK(seen.order == std::vector<TaskId>{2, 1, 3, 0});
  CHECK(seen.ends[0] == 41 * kSecond);
}

TEST_CASE("a pipeline hides its loads once it has enough buffers") {
  constexpr std::size_t kSteps = 10;
  const auto time_with = [](std::size_t stages) {
    TaskGraph graph;
    const SlotId unit = graph.add_slot();
    std::vector<TaskId> products;
    for (std::size_t step = 0; step < kSteps; ++step) {
      const TaskId load =
          graph.add_task({.latency = 3 * kSecond}, {step < stages ? kNone : products[step - stages]});
      products.push_back(graph.add_task({.slot = unit, .work = 1}, {load}));
    }
    return run(graph) / kSecond;
  };
  CHECK(time_with(1) == 10 * (3 + 1));
  CHECK(time_with(2) == 5 * (3 + 1) + 1);
  CHECK(time_with(4) == 3 + 10);
}

TEST_CASE("a run repeats exactly, watched or not, and never beats a resource's capacity") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const TaskGraph graph = random_flows(seed, true);
    const Recorder seen = recorded(graph);
    CHECK(recorded(graph).order == seen.order);
    CHECK(seen.order.size() == graph.tasks().size());
    const Ticks end = run(graph);
    CHECK(end == std::ranges::max(seen.ends));
    std::vector<double> busy(graph.network().resources());
    for (const Task& task : graph.tasks()) {
      for (const auto [resource, amount] : graph.network().usages(task.route)) {
        busy[resource] += task.work * amount / graph.network().capacity(resource);
      }
    }
    CHECK(to_seconds(end).value >= std::ranges::max(busy) * (1 - 1e-9));
  }
}

TEST_CASE("a deadlock names its tasks") {
  TaskGraph graph;
  const TaskId load = graph.add_task({.name = "load"});
  graph.add_dependency(graph.add_task({.name = "mma"}, {load}), load);
  graph.add_task({.name = "fine"});
  CHECK_THROWS_WITH(run(graph), "deadlock: 2 tasks can never run: load#0 mma#1");

  TaskGraph closed;
  closed.add_task({.name = "block", .slot = closed.add_slot(0)});
  CHECK_THROWS_WITH(run(closed), Says("block#0"));
}

TEST_CASE("a malformed graph and an endless run are refused") {
  TaskGraph graph;
  CHECK_THROWS_AS(graph.network().add_resource(0), std::invalid_argument);
  CHECK_THROWS_AS(route_through(graph, {{0, 1}}), std::invalid_argument);
  CHECK_THROWS_AS(graph.add_task({.work = -1}), std::invalid_argument);
  CHECK_THROWS_AS(graph.add_task({.slot = 0}), std::invalid_argument);
  CHECK_THROWS_AS(graph.add_dependency(0, 1), std::invalid_argument);
  graph.add_task({.work = 3e6}, {graph.add_task({.work = 3e6})});
  CHECK_THROWS_WITH(run(graph), Says("46 days"));
}
