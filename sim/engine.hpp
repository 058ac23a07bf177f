// The discrete-event engine. It keeps no state between runs, and one graph always gives one result.
#pragma once

#include <span>

#include "sim/task_graph.hpp"

namespace tilesim::sim {

// Watches a run, and cannot change it.
class Observer {
 public:
  virtual ~Observer() = default;
  // The task is past its latency, and others hold its slot.
  virtual void queued(TaskId /*task*/, Ticks /*now*/) {}
  // The task is past its latency and has its slot.
  virtual void started(TaskId /*task*/, Ticks /*now*/) {}
  // `limit` is the resource that held it back at the end, or kNone if only its own cap or duration did.
  virtual void finished(TaskId /*task*/, Ticks /*now*/, ResourceId /*limit*/) {}
};

// A part of the machine with a state of its own, such as a cache, which the tasks that have a route consult.
// It sees them in the order of time, and serves one run.
class Responder {
 public:
  virtual ~Responder() = default;
  // The task has become ready. Returns how much longer than its own latency it must wait.
  virtual Ticks respond(TaskId task, Ticks now) = 0;
};

// Returns when the last task ends. Throws std::runtime_error, naming them, if some tasks can never run,
// and Cancelled if its thread's CancellationScope was asked to stop.
Ticks run(const TaskGraph& graph, std::span<Observer* const> observers = {}, Responder* responder = nullptr);

}  // namespace tilesim::sim
