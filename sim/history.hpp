// What happened to each task in a run, and which of them set its length.
#pragma once

#include <vector>

#include "sim/engine.hpp"

namespace tilesim::sim {

struct TaskHistory {
  Ticks ready = 0;  // its latency runs from here
  Ticks start = 0;
  Ticks end = 0;
  // What it waited for last: the task that freed its slot if it queued, or else its last dependency to end.
  TaskId cause = kNone;
};

struct History {
  std::vector<TaskHistory> tasks;
  // The chain of causes of the last task to end, from the start of the run.
  std::vector<TaskId> critical_path;
};

History run_for_history(const TaskGraph& graph, Responder* responder = nullptr);

// A run with its tasks merged into groups.
struct Outline {
  struct Group {
    TaskId first = kNone;
    std::size_t tasks = 0;
    Ticks ready = kEndOfTime;
    Ticks end = 0;
    bool critical = false;
    Ticks critical_time = 0;  // its share of the critical path; the shares add up to the run
  };
  struct Edge {
    std::uint32_t from;
    std::uint32_t to;
    bool critical;
    bool queued;  // for a slot, with no dependency between the two
  };
  std::vector<Group> groups;
  std::vector<Edge> edges;
};

// `group_of` numbers each task's group, from 0.
Outline outline_of(const TaskGraph& graph, const History& history, std::span<const std::uint32_t> group_of);

}  // namespace tilesim::sim
