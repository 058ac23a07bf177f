#include "workloads/simulation/launch_queue.hpp"

#include <list>

#include "sim/history.hpp"
#include "sim/spans.hpp"
#include "workloads/simulation/launch_schedule.hpp"

namespace tilesim {
namespace {

class Streams {
 public:
  explicit Streams(const LaunchQueue& queue)
      : queue_(queue), free_(queue.buffer), latest_(static_cast<std::size_t>(queue.copies)) {
    for (std::size_t memory = 0; memory < (queue.buffer ? kMaxSharedLevels : 1); ++memory)
      graph_.network().add_resource(1);
    if (queue.buffer && queue.steady_only) free_ = std::min(free_, steady_lead());
    for (const QueuedSegment& segment : queue.segments) {
      const bool hosted =
          std::ranges::any_of(segment.kernels, [](const QueuedKernel& kernel) { return bool(kernel.host); });
      for (const double weight : passes(segment.repeats, hosted)) {
        add_pass(segment.kernels, hosted, weight);
        end_pass(static_cast<std::size_t>(&segment - queue.segments.data()), weight);
      }
      kernels_ += segment.kernels.size();
    }
    add({.device = queue.closing, .awaits_collective = true}, kernels_, latest_.back(), 1);
    end_pass(queue.segments.size(), 1);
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
      if (launch.prefetch != sim::kNone) {
        const sim::Ticks ready = std::max(previous, launch.host == sim::kNone ? 0 : spans[launch.host].end);
        time.stalled +=
            sim::to_seconds(std::max<sim::Ticks>(0, spans[launch.prefetch].end - ready)) * launch.weight;
      }
      if (contends())
        time.contended +=
            (sim::to_seconds(end - start) - Seconds{graph_.tasks()[launch.own.task].work}) * launch.weight;
      previous = end;
    }
    return times;
  }

  // Each pass takes up a stretch of the compute stream, which is copied once for each repeat that it stands
  // for, with whatever the link was doing meanwhile.
  LaunchSchedule unroll() const {
    const std::vector<sim::Span> spans = sim::run_for_spans(graph_);
    const std::vector<Origin> origins = find_origins();
    LaunchSchedule schedule;
    std::vector<sim::Ticks> deadlines;
    sim::Ticks now = 0;
    Pass previous;
    for (const Pass& pass : passes_) {
      const sim::Span stretch{previous.last == sim::kNone ? 0 : spans[previous.last].end,
                              pass.last == sim::kNone ? 0 : spans[pass.last].end};
      for (Count copy = std::llround(pass.weight); copy > 0; --copy) {
        const sim::Ticks shift = now - stretch.start;
        for (sim::TaskId task = previous.end; task < pass.end; ++task) {
          const auto [start, end] = spans[task];
          if (origins[task].stream == Stream::compute)
            schedule.compute.push_back({origins[task].kernel, start + shift, end + shift});
          if (origins[task].stream != Stream::host) continue;
          const sim::Ticks free = schedule.host.empty() ? 0 : schedule.host.back().end;
          schedule.host.push_back({origins[task].kernel, free, free + end - start});
          deadlines.push_back(spans[task + 1].start + shift);
        }
        copy_stream(linked_, spans, stretch, shift, schedule.link);
        copy_stream(copied_, spans, stretch, shift, schedule.copy);
        if (pass.segment < queue_.segments.size())
          schedule.repeats.push_back({pass.segment, now, stretch.end + shift});
        now = stretch.end + shift;
      }
      previous = pass;
    }
    schedule.closing = schedule.compute.back();
    schedule.compute.pop_back();
    meet_deadlines(schedule.host, deadlines);
    return schedule;
  }

  std::vector<CriticalLaunch> critical_path() const {
    const std::vector<Origin> origins = find_origins();
    std::vector<CriticalLaunch> path;
    for (const sim::TaskId task : sim::run_for_history(graph_).critical_path) {
      if (std::ranges::upper_bound(passes_, task, {}, &Pass::end)->weight > 0 &&
          origins[task].kernel < kernels_ && origins[task].stream != Stream::copy)
        path.push_back({origins[task].kernel, origins[task].stream == Stream::host});
    }
    return path;
  }

 private:
  enum class Stream { host, compute, link, copy };
  struct Origin {
    Stream stream = Stream::host;
    std::size_t kernel = 0;
  };
  struct Pass {
    std::size_t segment = 0;
    double weight = 0;
    sim::TaskId end = 0;            // of its tasks
    sim::TaskId last = sim::kNone;  // on the compute stream
  };
  struct Launched {
    sim::TaskId task = sim::kNone;
    std::size_t kernel = 0;
  };
  struct Computed {
    Launched own;
    Launched awaited;
    double weight;
    sim::TaskId host;
    sim::TaskId prefetch;
  };
  // A part of the buffer, and the kernel whose end frees it.
  struct Held {
    Bytes bytes;
    sim::TaskId kernel;
  };
  // Of one copy of the work.
  struct Latest {
    sim::TaskId kernel = sim::kNone;
    Launched collective;
  };

  bool contends() const { return queue_.overlaps || bool(queue_.buffer); }

  // Among many calls in a row, running further ahead than two of them gains nothing, and would put off the
  // steady state.
  Bytes steady_lead() const {
    Bytes lead;
    for (const QueuedSegment& segment : queue_.segments) {
      for (const QueuedKernel& kernel : segment.kernels)
        lead += kernel.prefetch.bytes * product(2, queue_.copies);
    }
    return lead;
  }

  std::vector<double> prefetching_passes(double repeats) const {
    if (queue_.steady_only) return {0, 0, 0, 0, repeats, 0, 0, 0};
    constexpr double kMostPasses = 256;
    std::vector<double> weights(static_cast<std::size_t>(std::clamp(repeats, 1.0, kMostPasses)), 1);
    weights[weights.size() / 2] += repeats - product(weights.size());
    return weights;
  }

  // How many repeats each pass stands for. The host gets ahead during the first, and an overlap drains in the
  // last.
  std::vector<double> passes(double repeats, bool hosted) const {
    if (queue_.buffer) return prefetching_passes(repeats);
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
          if (kernels[i].prefetch.bytes) add_prefetch(kernels[i].prefetch, kernels_ + i);
          if (hosted) host_ = graph_.add_task({.name = "launch", .work = kernels[i].host.value}, {host_});
          add(kernels[i], kernels_ + i, latest, weight);
        }
      }
      first = end;
    }
  }

  void end_pass(std::size_t segment, double weight) {
    passes_.push_back({segment, weight, static_cast<sim::TaskId>(graph_.tasks().size()), compute_});
  }

  std::vector<Origin> find_origins() const {
    std::vector<Origin> origins(graph_.tasks().size());
    for (const Computed& launch : computed_) origins[launch.own.task] = {Stream::compute, launch.own.kernel};
    for (const Launched& launch : linked_) origins[launch.task] = {Stream::link, launch.kernel};
    for (const Launched& launch : copied_) origins[launch.task] = {Stream::copy, launch.kernel};
    // The host's task comes just before the one that it launches.
    for (std::size_t task = 0; task + 1 < origins.size(); ++task) {
      if (origins[task].stream == Stream::host) origins[task].kernel = origins[task + 1].kernel;
    }
    return origins;
  }

  static void copy_stream(std::span<const Launched> stream, std::span<const sim::Span> spans,
                          sim::Span stretch, sim::Ticks shift, std::vector<Scheduled>& drawn) {
    for (const Launched& launch : stream) {
      const auto [start, end] = spans[launch.task];
      const Scheduled part{launch.kernel, std::max(start, stretch.start) + shift,
                           std::min(end, stretch.end) + shift};
      if (part.end <= part.start) continue;
      if (start < stretch.start && !drawn.empty() && drawn.back().index == part.index &&
          drawn.back().end == part.start) {
        drawn.back().end = part.end;
      } else {
        drawn.push_back(part);
      }
    }
  }

  // Where the work is one call among many, the host began its launches during the call before.
  static void meet_deadlines(std::vector<Scheduled>& host, std::span<const sim::Ticks> deadlines) {
    sim::Ticks next = sim::kEndOfTime;
    for (std::size_t i = host.size(); i-- > 0;) {
      const sim::Ticks late = std::max<sim::Ticks>(0, host[i].end - std::min(next, deadlines[i]));
      host[i].end -= late;
      next = host[i].start -= late;
    }
  }

  sim::RouteId route(const PerMemory<double>& loads) {
    PerMemory<sim::Usage> usages{};
    std::size_t used = 0;
    for (sim::ResourceId memory = 0; memory < graph_.network().resources(); ++memory) {
      if (loads[memory] > 0) usages[used++] = {memory, loads[memory]};
    }
    return used == 0 ? sim::kNone : graph_.network().add_route(std::span(usages).first(used), 1);
  }

  // The buffer is a ring: a copy fills what is free, then goes on piece by piece as earlier kernels end.
  void add_prefetch(const Prefetch& prefetch, std::size_t index) {
    const Seconds time = std::ranges::max(prefetch.busy);
    PerMemory<double> loads{};
    for (std::size_t memory = 0; memory < loads.size(); ++memory)
      loads[memory] = prefetch.busy[memory] / time;
    sim::Task task{.name = "prefetch", .latency = sim::to_ticks(prefetch.latency), .route = route(loads)};
    for (Bytes left = prefetch.bytes; left > Bytes{};) {
      if (free_ < Bytes{1} && !held_.empty()) {
        free_ += held_.front().bytes;
        freed_by_ = held_.front().kernel;
        held_.pop_front();
      }
      const Bytes piece = held_.empty() || left < free_ + Bytes{1} ? left : std::max(free_, Bytes{});
      if (!piece) continue;
      task.work = time.value * (piece / prefetch.bytes);
      copy_ = graph_.add_task(task, {copy_, freed_by_});
      copied_.push_back({copy_, index});
      task.latency = 0;
      free_ -= piece;
      left -= piece;
    }
  }

  void add(const QueuedKernel& kernel, std::size_t index, Latest& latest, double weight) {
    sim::Task task{.name = "kernel", .work = kernel.device.value};
    if (contends()) task.route = route(kernel.loads);
    if (queue_.overlaps && kernel.collective) {
      link_ = graph_.add_task(task, {host_, link_, latest.kernel});
      latest.collective = linked_.emplace_back(Launched{link_, index});
      return;
    }
    const Launched awaited = kernel.awaits_collective ? latest.collective : Launched{};
    const sim::TaskId prefetch = kernel.prefetch.bytes ? copy_ : sim::kNone;
    compute_ = latest.kernel = graph_.add_task(task, {host_, compute_, awaited.task, prefetch});
    computed_.push_back({{compute_, index}, awaited, weight, host_, prefetch});
    if (kernel.prefetch.bytes) held_.push_back({kernel.prefetch.bytes, compute_});
  }

  const LaunchQueue& queue_;
  sim::TaskGraph graph_;  // its resources are the memories
  Bytes free_;            // of the buffer, once `freed_by_` has ended
  sim::TaskId freed_by_ = sim::kNone;
  std::list<Held> held_;
  // The last task of each stream.
  sim::TaskId host_ = sim::kNone;
  sim::TaskId compute_ = sim::kNone;
  sim::TaskId link_ = sim::kNone;
  sim::TaskId copy_ = sim::kNone;
  std::vector<Latest> latest_;
  std::vector<Computed> computed_;
  std::vector<Launched> linked_;
  std::vector<Launched> copied_;
  std::vector<Pass> passes_;
  std::size_t kernels_ = 0;
};

}  // namespace

std::vector<QueuedTime> run_launch_queue(const LaunchQueue& queue) { return Streams(queue).run(); }

LaunchSchedule unroll_launch_queue(const LaunchQueue& queue) { return Streams(queue).unroll(); }

std::vector<CriticalLaunch> critical_launches(const LaunchQueue& queue) {
  return Streams(queue).critical_path();
}

}  // namespace tilesim
