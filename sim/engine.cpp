#include "sim/engine.hpp"

#include <algorithm>
#include <stdexcept>

#include "sim/cancellation.hpp"
#include "sim/fair_share.hpp"
#include "sim/task_heaps.hpp"
#include "support/arena.hpp"
#include "support/min_heap.hpp"

namespace tilesim::sim {
namespace {

// Events come in order of time, and then of task.
struct Timer {
  Ticks time;
  TaskId task;
  bool ends_task;  // otherwise it ends the task's latency

  friend bool earlier(const Timer& a, const Timer& b) {
    return a.time < b.time + static_cast<Ticks>(a.task < b.task);
  }
};

class Engine {
 public:
  Engine(const TaskGraph& graph, std::span<Observer* const> observers, Responder* responder)
      : graph_(graph),
        tasks_(graph.tasks()),
        network_(graph.network()),
        observers_(observers),
        responder_(responder),
        fair_share_(network_, &arena_),
        unmet_(tasks_.size(), &arena_),
        heaps_(tasks_.size(), &arena_),
        routes_(network_.routes(), &arena_),
        flows_(&arena_),
        ended_(&arena_),
        timers_(kSmallGraph, &arena_),
        due_(kSmallGraph, &arena_) {
    flows_.reserve(network_.routes());
    ended_.reserve(kSmallGraph);
    slots_.reserve(graph.slots().size());
    for (const std::uint32_t places : graph.slots()) slots_.push_back({places, kNone});
  }

  Ticks run() {
    for (TaskId task = 0; task < tasks_.size(); ++task) {
      unmet_[task] = graph_.predecessors(task);
      if (unmet_[task] == 0) make_ready(task);
    }
    for (;;) {
      handle_instant();
      if (timers_.empty() && flows_.empty()) break;
      advance_to(next_event());
    }
    if (finished_ < tasks_.size()) report_deadlock();
    return now_;
  }

 private:
  static constexpr std::size_t kTasksBetweenChecks = 1 << 12;

  struct Slot {
    std::uint32_t free;
    TaskId queue;
  };

  // Tasks on a route share a virtual clock: each ends when `drained` reaches the mark that it drew on
  // starting.
  struct RouteState {
    double drained = 0;
    TaskId draining = kNone;
    std::uint32_t flow = kNone;
    Ticks next_end = 0;
  };

  Ticks after(Ticks delay) const {
    if (now_ + delay >= kEndOfTime) refuse_time();
    return now_ + delay;
  }

  // What is due at once has a heap of its own, which spares it the way through all that is due later.
  void set_timer(Ticks delay, TaskId task, bool ends_task) {
    if (delay == 0) return due_.push({now_, task, ends_task});
    timers_.push({after(delay), task, ends_task});
  }

  // Everything that happens at one instant is handled before the rates are solved again.
  void handle_instant() {
    for (;;) {
      const bool timed = !timers_.empty() && timers_.top().time == now_;
      if (!timed && due_.empty()) return;
      const Timer timer =
          (timed && (due_.empty() || timers_.top().task < due_.top().task) ? timers_ : due_).pop();
      timer.ends_task ? finish(timer.task, kNone) : arrive(timer.task);
    }
  }

  void make_ready(TaskId task) {
    const bool asks = responder_ != nullptr && tasks_[task].route != kNone;
    set_timer(tasks_[task].latency + (asks ? responder_->respond(task, now_) : 0), task, false);
  }

  void arrive(TaskId task) {
    if (tasks_[task].slot != kNone) {
      Slot& slot = slots_[tasks_[task].slot];
      if (slot.free == 0) {
        for (Observer* observer : observers_) observer->queued(task, now_);
        return heaps_.push(slot.queue, task, static_cast<double>(now_));
      }
      --slot.free;
    }
    start(task);
  }

  void start(TaskId id) {
    for (Observer* observer : observers_) observer->started(id, now_);
    const Task& task = tasks_[id];
    if (task.route == kNone || task.work == 0 || network_.usages(task.route).empty()) {
      const double duration = task.route == kNone ? task.work : task.work / network_.cap(task.route);
      return set_timer(to_ticks({duration}), id, true);
    }
    RouteState& route = routes_[task.route];
    if (route.flow == kNone) {
      route = {.flow = static_cast<std::uint32_t>(flows_.size())};
      flows_.push_back({.route = task.route});
    }
    heaps_.push(route.draining, id, route.drained + task.work);
    ++flows_[route.flow].tasks;
    rates_stale_ = true;
  }

  void finish(TaskId task, ResourceId limit) {
    if (finished_++ % kTasksBetweenChecks == 0) CancellationScope::check();
    for (Observer* observer : observers_) observer->finished(task, now_, limit);
    if (tasks_[task].slot != kNone) {
      Slot& slot = slots_[tasks_[task].slot];
      slot.queue == kNone ? void(++slot.free) : start(heaps_.pop(slot.queue));
    }
    graph_.for_successors(task, [&](TaskId next) {
      if (--unmet_[next] == 0) make_ready(next);
    });
  }

  Ticks next_event() {
    if (std::exchange(rates_stale_, false)) {
      fair_share_.solve(flows_);
      next_drain_ = kEndOfTime;
      for (const Flow& flow : flows_) {
        RouteState& route = routes_[flow.route];
        route.next_end = after(to_ticks({(heaps_.key(route.draining) - route.drained) / flow.rate}));
        next_drain_ = std::min(next_drain_, route.next_end);
      }
    }
    return timers_.empty() ? next_drain_ : std::min(next_drain_, timers_.top().time);
  }

  void advance_to(Ticks time) {
    const double elapsed = to_seconds(time - std::exchange(now_, time)).value;
    for (const Flow& flow : flows_) routes_[flow.route].drained += flow.rate * elapsed;
    if (time < next_drain_) return;

    ended_.clear();
    for (std::size_t i = flows_.size(); i-- > 0;) {
      Flow& flow = flows_[i];
      RouteState& route = routes_[flow.route];
      if (route.next_end > time) continue;
      const double mark = std::max(route.drained, heaps_.key(route.draining));
      for (; route.draining != kNone && heaps_.key(route.draining) <= mark; --flow.tasks) {
        ended_.emplace_back(heaps_.pop(route.draining), flow.limit);
      }
      if (flow.tasks > 0) continue;
      routes_[flows_.back().route].flow = static_cast<std::uint32_t>(i);
      route.flow = kNone;
      flow = flows_.back();
      flows_.pop_back();
    }
    rates_stale_ = true;
    for (const auto& [task, limit] : ended_) finish(task, limit);
  }

  [[noreturn, gnu::noinline]] void report_deadlock() const {
    constexpr std::size_t kNamed = 8;
    std::vector<TaskId> stuck;
    for (TaskId task = 0; task < tasks_.size(); ++task) {
      const SlotId slot = tasks_[task].slot;
      if (unmet_[task] > 0 || (slot != kNone && slots_[slot].queue != kNone)) stuck.push_back(task);
    }
    std::string message = fmt::format("deadlock: {} tasks can never run:", tasks_.size() - finished_);
    for (const TaskId task : std::span(stuck).first(std::min(kNamed, stuck.size()))) {
      message += fmt::format(" {}#{}", tasks_[task].name, task);
    }
    throw std::runtime_error(message);
  }

  const TaskGraph& graph_;
  std::span<const Task> tasks_;
  const Network& network_;
  std::span<Observer* const> observers_;
  Responder* responder_;
  Arena<6144> arena_;  // which holds all the state of a small graph
  FairShare fair_share_;

  std::pmr::vector<std::uint32_t> unmet_;  // dependencies of each task that have not ended
  TaskHeaps heaps_;
  std::vector<Slot> slots_;
  std::pmr::vector<RouteState> routes_;
  std::pmr::vector<Flow> flows_;
  std::pmr::vector<std::pair<TaskId, ResourceId>> ended_;
  MinHeap<Timer> timers_;
  MinHeap<Timer> due_;

  Ticks now_ = 0;
  Ticks next_drain_ = kEndOfTime;
  bool rates_stale_ = false;
  std::size_t finished_ = 0;
};

}  // namespace

Ticks run(const TaskGraph& graph, std::span<Observer* const> observers, Responder* responder) {
  return Engine(graph, observers, responder).run();
}

}  // namespace tilesim::sim
