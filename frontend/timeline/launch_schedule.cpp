#include "frontend/timeline/launch_schedule.hpp"

#include <algorithm>
#include <cmath>

#include "sim/history.hpp"

namespace tilesim {

namespace {

// What falls in `stretch`. A launch that the stretch before had cut off is made whole again.
void copy_part(std::size_t launch, sim::Span span, sim::Span stretch, sim::Ticks shift,
               std::vector<Scheduled>& drawn) {
  const Scheduled part{launch, std::max(span.start, stretch.start) + shift,
                       std::min(span.end, stretch.end) + shift};
  if (part.end <= part.start) return;
  if (span.start < stretch.start && !drawn.empty() && drawn.back().index == launch &&
      drawn.back().end == part.start) {
    drawn.back().end = part.end;
  } else {
    drawn.push_back(part);
  }
}

// Where the work is one call among many, the host began its launches during the call before.
void meet_deadlines(std::vector<Scheduled>& host, std::span<const sim::Ticks> deadlines) {
  sim::Ticks next = sim::kEndOfTime;
  for (std::size_t i = host.size(); i-- > 0;) {
    const sim::Ticks late = std::max<sim::Ticks>(0, host[i].end - std::min(next, deadlines[i]));
    host[i].end -= late;
    next = host[i].start -= late;
  }
}

}  // namespace

// Each pass takes up a stretch of the main stream, which is copied once for each repeat that it stands for,
// with whatever the other streams were doing meanwhile.
LaunchSchedule unroll_launch_queue(const LaunchQueue& queue) {
  const Submission submitted = submit(queue);
  const std::vector<sim::Span> spans = submitted.machine.run();
  LaunchSchedule schedule;
  std::vector<sim::Ticks> deadlines;
  sim::Ticks now = 0;
  Submission::Pass previous;
  for (const Submission::Pass& pass : submitted.passes) {
    const sim::Span stretch{previous.last == sim::kNone ? 0 : spans[previous.last].end,
                            pass.last == sim::kNone ? 0 : spans[pass.last].end};
    for (Count copy = std::llround(pass.weight); copy > 0; --copy) {
      const sim::Ticks shift = now - stretch.start;
      for (sim::TaskId task = 0; task < spans.size(); ++task) {
        const auto [start, end] = spans[task];
        const std::size_t launch = submitted.tasks[task].launch;
        const Machine::StreamId stream = submitted.machine.stream_of(task);
        if (stream == Submission::kCopy) copy_part(launch, spans[task], stretch, shift, schedule.copy);
        if (stream > Submission::kFirstDevice)
          copy_part(launch, spans[task], stretch, shift, schedule.beside[stream - Submission::kFirstDevice]);
        if (task < previous.end || task >= pass.end || launch == Submission::kNoLaunch) continue;
        if (stream == Submission::kFirstDevice)
          schedule.compute.push_back({launch, start + shift, end + shift});
        if (stream != Submission::kHost) continue;
        const sim::Ticks free = schedule.host.empty() ? 0 : schedule.host.back().end;
        schedule.host.push_back({launch, free, free + end - start});
        // The host's task comes just before the one that it launches.
        deadlines.push_back(spans[task + 1].start + shift);
      }
      if (pass.segment < queue.segments.size())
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

std::vector<CriticalLaunch> critical_launches(const LaunchQueue& queue) {
  const Submission submitted = submit(queue);
  std::vector<CriticalLaunch> path;
  for (const sim::TaskId id : sim::run_for_history(submitted.machine.graph()).critical_path) {
    const Submission::Task& task = submitted.tasks[id];
    const Machine::StreamId stream = submitted.machine.stream_of(id);
    if (task.weight > 0 && task.launch < submitted.launches && stream != Submission::kCopy)
      path.push_back({task.launch, stream == Submission::kHost});
  }
  return path;
}

}  // namespace tilesim
