#include "hw_models/machine/launch_queue.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <utility>

namespace tilesim {

namespace {

class Submitter {
 public:
  Submitter(const LaunchQueue& queue, Submission& out)
      : queue_(queue),
        out_(out),
        machine_(out.machine),
        free_(queue.buffer),
        copies_(static_cast<std::size_t>(queue.copies)) {
    for (const QueuedSegment& segment : queue.segments) {
      for (const QueuedKernel& kernel : segment.kernels) {
        streams_ = std::max(streams_, kernel.stream + 1);
        overlaps_ = overlaps_ || kernel.stream == kCollectiveStream;
      }
    }
    for (std::size_t stream = 0; stream < Submission::kFirstDevice + streams_; ++stream)
      machine_.add_stream();
    out_.tasks.reserve(sim::kSmallGraph);
    if (queue.buffer && queue.steady_only) free_ = std::min(free_, steady_lead());
    for (const QueuedSegment& segment : queue.segments) {
      const bool hosted =
          std::ranges::any_of(segment.kernels, [](const QueuedKernel& kernel) { return bool(kernel.host); });
      for (const double weight : passes(segment.repeats, hosted)) {
        const sim::TaskId earlier =
            is_steady_overlap() ? machine_.last(id_of(kCollectiveStream)) : sim::kNone;
        add_pass(segment.kernels, hosted, weight);
        // Collectives that nothing reads would otherwise fall ever further behind, and never count.
        if (earlier != sim::kNone)
          add_task(id_of(kMainStream), {"join"}, {Submission::kNoLaunch, weight}, earlier);
        if (streams_ > kCollectiveStream + 1)
          forked_ = join({Submission::kNoLaunch, weight}, {}, kCollectiveStream + 1);
        end_pass(static_cast<std::size_t>(&segment - queue.segments.data()), weight);
      }
      out_.launches += segment.kernels.size();
    }
    // The last pass only keeps the steady one company, so what it leaves running is not counted.
    if (is_steady_overlap()) {
      join({Submission::kNoLaunch, 0}, {}, kCollectiveStream);
      end_pass(queue.segments.size(), 0);
    }
    join({out_.launches, 1, machine_.last(Submission::kHost)}, queue.closing, kCollectiveStream);
    end_pass(queue.segments.size(), 1);
  }

 private:
  // A part of the buffer, and the kernel whose end frees it.
  struct Held {
    Bytes bytes;
    sim::TaskId kernel;
  };
  // Of one copy of the work.
  struct Latest {
    sim::TaskId kernel = sim::kNone;  // on the main stream
    // By tensor, then by stream and whether it was a write.
    std::map<TensorId, std::map<std::pair<std::size_t, bool>, sim::TaskId>> accesses;
  };

  static Machine::StreamId id_of(std::size_t stream) {
    return static_cast<Machine::StreamId>(Submission::kFirstDevice + stream);
  }

  bool is_steady_overlap() const { return queue_.steady_only && overlaps_; }

  sim::TaskId add_task(Machine::StreamId stream, const Work& work, const Submission::Task& task,
                       sim::TaskId after = sim::kNone) {
    out_.tasks.push_back(task);
    return machine_.submit(stream, work, {task.host, task.prefetch, after});
  }

  // On the main stream, once the streams from `first` on are done.
  sim::TaskId join(const Submission::Task& task, Seconds time, std::size_t first) {
    const sim::TaskId joined = add_task(id_of(kMainStream), {"join", time}, task);
    for (std::size_t stream = first; stream < streams_; ++stream) {
      if (machine_.last(id_of(stream)) != sim::kNone)
        machine_.add_dependency(machine_.last(id_of(stream)), joined);
    }
    return joined;
  }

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
    weights[weights.size() / 2] += repeats - as_double(weights.size());
    return weights;
  }

  // How many repeats each pass stands for. The host gets ahead during the first, and an overlap drains in the
  // last.
  std::vector<double> passes(double repeats, bool hosted) const {
    if (queue_.buffer) return prefetching_passes(repeats);
    if (!hosted && !overlaps_) return {repeats};
    if (is_steady_overlap()) return {0, 0, repeats, 0};
    if (queue_.steady_only) return {0, repeats};
    if (repeats <= 1) return {repeats};
    if (!overlaps_ || repeats <= 2) return {1, repeats - 1};
    return {1, repeats - 2, 1};
  }

  void add_pass(std::span<const QueuedKernel> kernels, bool hosted, double weight) {
    for (std::size_t first = 0, end = 1; first < kernels.size(); ++end) {
      if (end < kernels.size() && !kernels[end - 1].collective) continue;
      for (Latest& latest : copies_) {
        for (std::size_t i = first; i < end; ++i)
          add_launch(kernels[i], {out_.launches + i, weight}, hosted, latest);
      }
      first = end;
    }
  }

  void end_pass(std::size_t segment, double weight) {
    out_.passes.push_back(
        {segment, weight, static_cast<sim::TaskId>(out_.tasks.size()), machine_.last(id_of(kMainStream))});
  }

  // The buffer is a ring: a copy fills what is free, then goes on piece by piece as earlier kernels end.
  sim::TaskId add_prefetch(const Prefetch& prefetch, const Submission::Task& task) {
    const Seconds time = std::ranges::max(prefetch.busy);
    Work work{.name = "prefetch", .latency = prefetch.latency};
    for (std::size_t level = 0; level < prefetch.busy.size(); ++level)
      work.load[level] = prefetch.busy[level] / time;
    for (Bytes left = prefetch.bytes; left > Bytes{};) {
      if (free_ < Bytes{1} && !held_.empty()) {
        free_ += held_.front().bytes;
        freed_by_ = held_.front().kernel;
        held_.pop_front();
      }
      const Bytes piece = held_.empty() || left < free_ + Bytes{1} ? left : std::max(free_, Bytes{});
      if (!piece) continue;
      work.time = time * (piece / prefetch.bytes);
      add_task(Submission::kCopy, work, task, freed_by_);
      work.latency = {};
      free_ -= piece;
      left -= piece;
    }
    return machine_.last(Submission::kCopy);
  }

  void add_launch(const QueuedKernel& kernel, Submission::Task task, bool hosted, Latest& latest) {
    const sim::TaskId prefetch = kernel.prefetch.bytes ? add_prefetch(kernel.prefetch, task) : sim::kNone;
    if (hosted) add_task(Submission::kHost, {"launch", kernel.host}, task);
    task.host = machine_.last(Submission::kHost);
    task.prefetch = prefetch;
    // An engine makes a collective wait for all that it has launched so far.
    const sim::TaskId after = kernel.stream == kMainStream         ? sim::kNone
                              : kernel.stream == kCollectiveStream ? latest.kernel
                                                                   : forked_;
    const sim::TaskId launched =
        add_task(id_of(kernel.stream), {"kernel", kernel.device, kernel.load}, task, after);
    if (kernel.stream == kMainStream) latest.kernel = launched;
    if (kernel.prefetch.bytes) held_.push_back({kernel.prefetch.bytes, launched});
    for (const auto& [tensor, write] : kernel.accesses) {
      auto& earlier = latest.accesses[tensor];
      for (const auto& [access, other] : earlier) {
        if (access.first != kernel.stream && (write || access.second))
          machine_.add_dependency(other, launched);
      }
      earlier[{kernel.stream, write}] = launched;
    }
  }

  const LaunchQueue& queue_;
  Submission& out_;
  Machine& machine_;
  std::size_t streams_ = 1;
  bool overlaps_ = false;
  sim::TaskId forked_ = sim::kNone;
  Bytes free_;  // of the buffer, once `freed_by_` has ended
  sim::TaskId freed_by_ = sim::kNone;
  std::list<Held> held_;
  std::vector<Latest> copies_;
};

}  // namespace

Submission submit(const LaunchQueue& queue) {
  Submission submission;
  const Submitter submitter(queue, submission);
  return submission;
}

// The main stream's time is divided among its own launches, and those of other streams that end while it
// waits.
std::vector<QueuedTime> run_launch_queue(const LaunchQueue& queue) {
  const Submission submitted = submit(queue);
  const Machine& machine = submitted.machine;
  const std::vector<sim::Span> spans = machine.run();
  std::vector<QueuedTime> times(submitted.launches + 1);
  std::vector<sim::TaskId> beside;
  for (sim::TaskId id = 0; id < spans.size(); ++id) {
    const sim::Task& run = machine.graph().tasks()[id];
    if (machine.stream_of(id) > Submission::kFirstDevice) beside.push_back(id);
    if (machine.stream_of(id) < Submission::kFirstDevice || run.route == sim::kNone) continue;
    const Submission::Task& task = submitted.tasks[id];
    // A tick or two is rounding.
    if (const sim::Ticks longer = spans[id].end - spans[id].start - sim::to_ticks({run.work}); longer > 2)
      times[task.launch].contended += sim::to_seconds(longer) * task.weight;
  }
  std::ranges::stable_sort(beside, {}, [&](sim::TaskId id) { return spans[id].end; });
  auto other = beside.begin();
  sim::Ticks previous = 0;
  for (sim::TaskId id = 0; id < spans.size(); ++id) {
    if (machine.stream_of(id) != Submission::kFirstDevice) continue;
    const Submission::Task& task = submitted.tasks[id];
    const auto charge = [&](std::size_t launch, sim::Ticks until) {
      if (until > previous)
        times[launch].added += sim::to_seconds(until - std::exchange(previous, until)) * task.weight;
    };
    for (; other != beside.end() && spans[*other].end <= spans[id].start; ++other)
      charge(submitted.tasks[*other].launch, spans[*other].end);
    if (task.launch == Submission::kNoLaunch) continue;
    if (task.prefetch != sim::kNone) {
      const sim::Ticks ready = std::max(previous, task.host == sim::kNone ? 0 : spans[task.host].end);
      times[task.launch].stalled +=
          sim::to_seconds(std::max<sim::Ticks>(0, spans[task.prefetch].end - ready)) * task.weight;
    }
    charge(task.launch, spans[id].end);
  }
  return times;
}

}  // namespace tilesim
