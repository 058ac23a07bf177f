// Any number of min-heaps of tasks, threaded through one array: a task waits in one place at a time.
#pragma once

#include <memory_resource>
#include <utility>

#include "sim/task_graph.hpp"

namespace tilesim::sim {

// Pairing heaps, ordered by key and then by id. A heap is named by its top task, or kNone when empty.
class TaskHeaps {
 public:
  explicit TaskHeaps(std::size_t tasks, std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : nodes_(tasks, memory) {}

  double key(TaskId task) const { return nodes_[task].key; }

  void push(TaskId& top, TaskId task, double key) {
    nodes_[task] = {key, kNone, kNone};
    top = link(top, task);
  }

  TaskId pop(TaskId& top) {
    TaskId pairs = kNone;
    for (TaskId first = nodes_[top].child; first != kNone;) {
      const TaskId second = nodes_[first].sibling;
      const TaskId rest = second == kNone ? kNone : nodes_[second].sibling;
      const TaskId pair = link(first, second);
      nodes_[pair].sibling = std::exchange(pairs, pair);
      first = rest;
    }
    TaskId merged = kNone;
    while (pairs != kNone) {
      const TaskId pair = std::exchange(pairs, nodes_[pairs].sibling);
      merged = link(merged, pair);
    }
    return std::exchange(top, merged);
  }

 private:
  struct Node {
    double key;
    TaskId child;
    TaskId sibling;
  };

  TaskId link(TaskId a, TaskId b) {
    if (a == kNone || b == kNone) return a == kNone ? b : a;
    if (key(b) != key(a) ? key(b) < key(a) : b < a) std::swap(a, b);
    nodes_[b].sibling = std::exchange(nodes_[a].child, b);
    return a;
  }

  std::pmr::vector<Node> nodes_;
};

}  // namespace tilesim::sim
