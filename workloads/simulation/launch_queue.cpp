#include "workloads/simulation/launch_queue.hpp"

#include "sim/spans.hpp"

namespace tilesim {
namespace {

class Streams {
 public:
  explicit Streams(const LaunchQueue& queue)
      : queue_(queue),
        memory_(graph_.network().add_resource(1)),
        latest_(static_cast<std::size_t>(queue.copies)) {
    for (const QueuedSegment& segment : queue.segments) {
      const bool hosted =
          std::ranges::any_of(segment.kernels, [](const QueuedKernel& kernel) { return bool(kernel.host); });
      for (const double weight : passes(segment.repeats, hosted)) add_pass(segment.kernels, hosted, weight);
      kernels_ += segment.kernels.size();
    }
    add({.device = queue.closing, .awaits_collective = true}, kernels_, latest_.back(), 1);
  }

  // The compute stream's time is divided among its kernels and the collectives that it stood waiting for.
  std::vector<QueuedTime> run() const {
    const std::vector<sim::Span> spans = sim::run_for_spans(graph_);
    std::vector<QueuedTime> times(kernels_ + 1);
    sim::Ticks previous = 0;
    for (const Computed& launch : computed_) {
      if (launch.awaited.task != sim::kNone && spans[launch.awaited.task].end > previous) {
        times[launch.awaited.kernel].added +=
            sim::to_seconds(spans[launch.awaited.task].end - previous) * launch.weight;
        previous = spans[launch.awaited.task].end;
      }
      const auto [start, end] = spans[launch.own.task];
      QueuedTime& time = times[launch.own.kernel];
      time.added += sim::to_seconds(end - previous) * launch.weight;
      if (queue_.overlaps)
        time.contended +=
            (sim::to_seconds(end - start) - Seconds{graph_.tasks()[launch.own.task].work}) * launch.weight;
      previous = end;
    }
    return times;
  }

 private:
  struct Launched {
    sim::TaskId task = sim::kNone;
    std::size_t kernel = 0;
  };
  struct Computed {
    Launched own;
    Launched awaited;
    double weight;
  };
  // Of one copy of the work.
  struct Latest {
    sim::TaskId kernel = sim::kNone;
    Launched collective;
  };

  // How many repeats each pass stands for. The host gets ahead during the first, and an overlap drains in the
  // last.
  std::vector<double> passes(double repeats, bool hosted) const {
    if (!hosted && !queue_.overlaps) return {repeats};
    const double end = queue_.steady_only ? 0 : 1;
    if (repeats <= end) return {repeats};
    if (!queue_.overlaps || repeats <= 2 * end) return {end, repeats - end};
    return {end, repeats - 2 * end, end};
  }

  void add_pass(std::span<const QueuedKernel> kernels, bool hosted, double weight) {
    for (std::size_t first = 0, end = 1; first < kernels.size(); ++end) {
      if (end < kernels.size() && !kernels[end - 1].collective) continue;
      for (Latest& latest : latest_) {
        for (std::size_t i = first; i < end; ++i) {
          if (hosted) host_ = graph_.add_task({.name = "launch", .work = kernels[i].host.value}, {host_});
          add(kernels[i], kernels_ + i, latest, weight);
        }
      }
      first = end;
    }
  }

  void add(const QueuedKernel& kernel, std::size_t index, Latest& latest, double weight) {
    sim::Task task{.name = "kernel", .work = kernel.device.value};
    if (queue_.overlaps && kernel.memory_load > 0)
      task.route = graph_.network().add_route(std::array{sim::Usage{memory_, kernel.memory_load}}, 1);
    if (queue_.overlaps && kernel.collective) {
      link_ = graph_.add_task(task, {host_, link_, latest.kernel});
      latest.collective = {link_, index};
      return;
    }
    const Launched awaited = kernel.awaits_collective ? latest.collective : Launched{};
    compute_ = latest.kernel = graph_.add_task(task, {host_, compute_, awaited.task});
    computed_.push_back({{compute_, index}, awaited, weight});
  }

  const LaunchQueue& queue_;
  sim::TaskGraph graph_;
  sim::ResourceId memory_;
  // The last task of each stream.
  sim::TaskId host_ = sim::kNone;
  sim::TaskId compute_ = sim::kNone;
  sim::TaskId link_ = sim::kNone;
  std::vector<Latest> latest_;
  std::vector<Computed> computed_;
  std::size_t kernels_ = 0;
};

}  // namespace

std::vector<QueuedTime> run_launch_queue(const LaunchQueue& queue) { return Streams(queue).run(); }

}  // namespace tilesim
