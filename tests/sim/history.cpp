// Critical paths against closed forms.
#include "sim/history.hpp"

#include <random>

#include "catch.hpp"
#include "sim/engine.hpp"

using namespace tilesim;
using namespace tilesim::sim;

TEST_CASE("the critical path takes the longer arm of a diamond, latency included") {
  TaskGraph graph;
  const TaskId top = graph.add_task({.work = 1});
  const TaskId more_work = graph.add_task({.work = 3}, {top});
  const TaskId delayed = graph.add_task({.latency = to_ticks({2}), .work = 2}, {top});
  const TaskId bottom = graph.add_task({.work = 1}, {more_work, delayed});
  graph.add_task({.work = 5});
  const History history = run_for_history(graph);
  CHECK(history.critical_path == std::vector{top, delayed, bottom});
  CHECK(history.tasks[delayed].ready == to_ticks({1}));
  CHECK(history.tasks[delayed].start == to_ticks({3}));
  CHECK(history.tasks[bottom].end == to_ticks({6}));
}

TEST_CASE("the critical path follows the run, where sharing makes the shorter task the slower") {
  TaskGraph graph;
  const RouteId shared = graph.network().add_route(std::array{Usage{graph.network().add_resource(1), 1}});
  const TaskId slowed = graph.add_task({.route = shared, .work = 2});
  graph.add_task({.route = shared, .work = 2});
  const TaskId last = graph.add_task({.work = 1}, {slowed, graph.add_task({.work = 3})});
  CHECK(run_for_history(graph).critical_path == std::vector{slowed, last});
}

TEST_CASE("a task that queued was held up by the one that had its slot") {
  TaskGraph graph;
  const SlotId slot = graph.add_slot();
  const TaskId holder = graph.add_task({.slot = slot, .work = 5});
  const TaskId input = graph.add_task({.work = 1});
  const TaskId queued = graph.add_task({.slot = slot, .work = 2}, {input});
  const History history = run_for_history(graph);
  CHECK(history.critical_path == std::vector{holder, queued});

  const Outline outline = outline_of(graph, history, std::array<std::uint32_t, 3>{0, 1, 1});
  CHECK(outline.groups[0].critical_time == to_ticks({5}));
  CHECK(outline.groups[1].critical_time == to_ticks({2}));
  CHECK(outline.groups[1].tasks == 2);
  REQUIRE(outline.edges.size() == 1);
  CHECK((outline.edges[0].from == 0 && outline.edges[0].critical && outline.edges[0].queued));
}

TEST_CASE("the critical path's tasks fill the run, with no gap") {
  std::mt19937 random(7);
  for (int trial = 0; trial < 50; ++trial) {
    TaskGraph graph;
    graph.add_slot(1);
    graph.add_slot(2);
    const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
    graph.add_task({.work = 1});
    for (TaskId task = 1; task < 40; ++task) {
      graph.add_task(
          {.latency = to_ticks({as_double(below(3))}), .slot = below(2), .work = as_double(below(4))},
          {below(task), below(task)});
    }
    const History history = run_for_history(graph);
    Ticks length = 0;
    for (const TaskId id : history.critical_path) {
      const Task& task = graph.tasks()[id];
      const TaskHistory& own = history.tasks[id];
      // A queued task's latency passed under the task that held it up.
      length += to_ticks({task.work}) + (own.start == own.ready + task.latency ? task.latency : 0);
    }
    CHECK(length == run(graph));
  }
}
