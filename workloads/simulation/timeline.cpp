#include "workloads/simulation/timeline.hpp"

#include <set>

#include "workloads/simulation/launch_schedule.hpp"
#include "workloads/simulation/replay.hpp"

namespace tilesim {
namespace {

using sim::Ticks;

// About 250 MB of JSON, which leaves a browser's tab room to parse it.
constexpr double kMostEvents = 2e6;
// Its slices on the host and the device, and a sample of each counter where it starts and ends.
constexpr double kEventsPerLaunch = 12;
// Cores are drawn for a generation's prefill and its first decode step.
constexpr std::size_t kDetailedSteps = 2;

double count_launches(const InspectedGraph& graph) {
  double launches = 0;
  for (const QueuedSegment& segment : graph.queue.segments)
    launches += product(segment.kernels.size(), segment.repeats, graph.queue.copies);
  return launches;
}

struct EventCounts {
  double micro_batches = 0;
  double first_launches = 0;  // in one micro-batch of each size
  double all_launches = 0;

  explicit EventCounts(const Outcome& outcome) {
    for (const InspectedStep& step : outcome.inspected) {
      for (const InspectedStep::MicroBatches& equal : step.micro_batches) {
        for (const StageLayers& stage : step.stages) {
          const double events = kEventsPerLaunch * count_launches(*equal.graphs[stage.kind]);
          micro_batches += kEventsPerLaunch * product(equal.count);
          first_launches += events;
          all_launches += events * product(equal.count);
        }
      }
    }
  }

  bool draws_all() const { return all_launches <= std::max(first_launches, kMostEvents / 2); }
  double total() const { return micro_batches + (draws_all() ? all_launches : first_launches); }
};

double count_core_events(const Outcome& outcome, Detail detail) {
  double events = 0;
  for (std::size_t step = 0; step < std::min(kDetailedSteps, outcome.inspected.size()); ++step) {
    for (const auto& graph : outcome.inspected[step].micro_batches.front().graphs) {
      for (const NumberedLaunch& numbered : number_launches(*graph)) {
        const std::optional<PlannedKernel>& planned = numbered.launch->kernel;
        if (!planned) continue;
        events += count_tasks(*planned, numbered.launch->cost, detail);
        if (detail == Detail::steps) events += planned->kernel.grid.steps();  // loads in flight
      }
    }
  }
  return events;
}

class TimelineBuilder {
 public:
  TimelineBuilder(const Outcome& outcome, const Hardware& hardware, const Conditions& conditions)
      : outcome_(outcome),
        hardware_(hardware),
        detail_(conditions.detail),
        model_(conditions.caller == Caller::model),
        draws_all_(EventCounts(outcome).draws_all()) {
    timeline_.groups.push_back({"run"});
    const std::vector<StageLayers>& stages = outcome.inspected.front().stages;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const LayerRange layers = stages[stage].layers;
      const std::string name = stages.size() == 1 ? "device" : fmt::format("stage {}", stage);
      Timeline::Group device{
          stages.size() == 1 ? name : fmt::format("{}: layers {} to {}", name, layers.first, layers.end - 1)};
      for (const MemoryLevel& level : hardware.levels) device.counters.push_back({level.name});
      device.counters.push_back({"link"});
      timeline_.groups.push_back(std::move(device));
      timeline_.groups.push_back({name + " cores"});
    }
  }

  Timeline build() {
    Ticks now = 0;
    for (std::size_t step = 0; step < outcome_.inspected.size(); ++step) now = draw_step(step, now);
    auto& notes = timeline_.notes;
    notes.emplace_back("Cores and memory levels are drawn for the first repeat of each kind of layer.");
    if (outcome_.inspected.size() > 1) {
      notes.emplace_back(
          "Each sampled decode step is drawn once, then the steps that it stands for as one slice. Only the "
          "first has cores.");
    }
    if (!draws_all_) notes.emplace_back("Operators are drawn for one micro-batch of each size.");
    return std::move(timeline_);
  }

 private:
  enum Row : std::size_t { kBatches, kLayers, kHost, kCompute, kLink, kSends, kCopy, kMemory };
  static constexpr auto kRowNames =
      names("micro-batches", "layers", "host", "compute", "link", "sends", "copy");

  struct Stretch {
    Ticks start = 0;
    Ticks end = 0;
  };

  struct LaunchLabels {
    std::size_t op;
    std::size_t kernel;
    std::size_t host;
    Ticks drawn = 0;  // over all its repeats
    std::size_t prefetch = 0;
    Ticks prefetching = 0;
  };

  // A graph, ready to be drawn for any micro-batch and stage.
  struct Pattern {
    LaunchSchedule schedule;
    std::vector<NumberedLaunch> launches;
    std::vector<LaunchLabels> labels;
    std::vector<std::size_t> segment_labels;
    std::vector<double> counts;  // of each launch of a segment
    std::size_t closing_label = 0;
    Figures total;
    std::set<std::size_t> drawn_on;  // groups
  };

  static std::size_t device_group(std::size_t stage) { return 1 + 2 * stage; }

  std::size_t label(Timeline::Label made) {
    timeline_.labels.push_back(std::move(made));
    return timeline_.labels.size() - 1;
  }

  Timeline::Track& track(std::size_t group, Timeline::TrackKey key, std::string_view name) {
    Timeline::Track& found = timeline_.groups[group].tracks[key];
    if (found.name.empty()) found.name = name;
    return found;
  }
  Timeline::Track& row(Row which) { return track(group_, {which, 0}, kRowNames.at(which)); }

  Stretch visible(Stretch stretch) const {
    return {std::max(stretch.start, window_.start), std::min(stretch.end, window_.end)};
  }

  void draw(Timeline::Track& on, std::size_t what, Stretch stretch, std::size_t ordinal = 0) const {
    const auto [start, end] = visible(stretch);
    if (start < end) on.slices.push_back({what, start, end, ordinal});
  }

  void transfer(std::size_t group, std::size_t counter, Stretch stretch, Bytes bytes) {
    const auto [start, end] = visible(stretch);
    if (start >= end || !bytes) return;
    timeline_.groups[group].counters[counter].transfers.push_back(
        {start, end, bytes * (product(end - start) / product(stretch.end - stretch.start))});
  }

  void count_staged(const Figures& figures, double times, Stretch stretch) {
    for (std::size_t level = hardware_.main_level(); level < hardware_.levels.size(); ++level)
      transfer(group_, level, stretch, figures.staged[level] * times);
  }

  // All but what was staged.
  void count_traffic(const Figures& figures, double times, Stretch stretch) {
    for (std::size_t level = 0; level < hardware_.levels.size(); ++level)
      transfer(group_, level, stretch, (figures.traffic(level) - figures.staged[level]) * times);
    transfer(group_, hardware_.levels.size(), stretch, figures.sent * times);
  }

  // Returns when the steps that it stands for end.
  Ticks draw_step(std::size_t index, Ticks now) {
    const InspectedStep& step = outcome_.inspected[index];
    const StepReplay replay = replay_step(step);
    const Stretch whole{now, now + replay.end - replay.start};
    const char* name = !model_ ? "call" : step.rhythm == Rhythm::prefill ? "prefill" : "decode";
    window_ = whole;
    draw(track(0, {}, "steps"), label({name, "step", {{"stands_for", step.weight}}}), whole);

    const std::size_t batch_label = label({"micro-batch", "micro-batch", {}, "micro_batch"});
    for (sim::TaskId id = 0; id < replay.stages.tasks.size(); ++id) {
      const auto at = [&, shift = now - replay.start](sim::TaskId task) {
        return Stretch{replay.history.tasks[task].start + shift, replay.history.tasks[task].end + shift};
      };
      const StageTask& task = replay.stages.tasks[id];
      const InspectedStep::MicroBatches& equal = *replay.micro_batches[task.micro_batch];
      window_ = whole;
      window_ = visible(at(id));
      if (window_.start >= window_.end) continue;
      group_ = device_group(task.stage);
      if (task.send) {
        draw_send(pattern_of(*equal.handover), task, at(id));
        if (at(id + 1).start < whole.end)
          timeline_.arrows.push_back({{group_, {kSends, 0}, window_.start},
                                      {device_group(task.stage + 1), {kBatches, 0}, at(id + 1).start}});
        continue;
      }
      draw(row(kBatches), batch_label, at(id), task.micro_batch);
      Pattern& pattern = pattern_of(*equal.graphs[step.stages[task.stage].kind]);
      const bool begins = at(id).start >= whole.start;
      const bool first = begins && pattern.drawn_on.insert(group_).second;
      if (first || draws_all_) {
        draw_launches(pattern, at(id).start,
                      first && pattern.drawn_on.size() == 1 && index < kDetailedSteps &&
                          &equal == step.micro_batches.data());
      } else {
        count_traffic(pattern.total, 1, at(id));
        count_staged(pattern.total, 1, at(id));
      }
    }
    patterns_.clear();
    return draw_rest(step, whole);
  }

  Ticks draw_rest(const InspectedStep& step, Stretch drawn) {
    const double more = step.weight - 1;
    if (more <= 0) return drawn.end;
    window_ = {drawn.end,
               sim::to_ticks(sim::to_seconds(drawn.end) + sim::to_seconds(drawn.end - drawn.start) * more)};
    const std::size_t rest =
        label({fmt::format("{} more decode steps", more), "step", {{"stands_for", more}}});
    draw(track(0, {}, "steps"), rest, window_);
    for (std::size_t stage = 0; stage < step.stages.size(); ++stage) {
      group_ = device_group(stage);
      draw(row(kBatches), rest, window_);
      const std::vector<Timeline::Counter>& counters = timeline_.groups[group_].counters;
      for (std::size_t counter = 0; counter < counters.size(); ++counter) {
        const std::vector<Timeline::Transfer>& transfers = counters[counter].transfers;
        Bytes bytes;
        for (std::size_t i = transfers.size(); i > 0 && transfers[i - 1].start >= drawn.start; --i)
          bytes += transfers[i - 1].bytes;
        transfer(group_, counter, window_, bytes * more);
      }
    }
    return window_.end;
  }

  void draw_send(const Pattern& pattern, const StageTask& task, Stretch stretch) {
    draw(row(kSends), pattern.labels.front().op, stretch);
    transfer(group_, hardware_.levels.size(), stretch, pattern.total.sent);
    for (std::size_t level = 0; level < hardware_.levels.size(); ++level) {
      transfer(group_, level, stretch, pattern.total.reads[level]);
      transfer(device_group(task.stage + 1), level, stretch, pattern.total.writes[level]);
    }
  }

  LaunchLabels labels_of(const Operator& op, const InspectedLaunch& launch) {
    Timeline::Label whole{op.name, "operator", {{"kind", std::string(kind_of(op.shape))}}};
    Timeline::Label own{"", "kernel", {{"bound", std::string(launch.figures.bound(hardware_))}}};
    if (launch.kernel) {
      own.name = launch.kernel->kernel.name;
      own.details.emplace_back("blocks", launch.kernel->kernel.grid.blocks());
      own.details.emplace_back("flops", launch.figures.flops.value);
    } else {
      whole.category = "collective";
      whole.details.emplace_back("algorithm", std::string(launch.algorithm));
      whole.details.emplace_back("sent_bytes", launch.figures.sent.value);
    }
    return {label(std::move(whole)), label(std::move(own)), label({op.name, "launch"})};
  }

  Pattern& pattern_of(const InspectedGraph& graph) {
    const auto [found, added] = patterns_.try_emplace(&graph);
    Pattern& pattern = found->second;
    if (!added) return pattern;
    pattern.schedule = unroll_launch_queue(graph.queue);
    pattern.launches = number_launches(graph);
    for (const NumberedLaunch& numbered : pattern.launches) {
      pattern.labels.push_back(labels_of(*numbered.op, *numbered.launch));
      pattern.total.add(numbered.launch->figures,
                        product(graph.queue.segments[numbered.segment].repeats, graph.queue.copies));
    }
    for (const auto* stream : {&pattern.schedule.compute, &pattern.schedule.link}) {
      for (const Scheduled& run : *stream) pattern.labels[run.index].drawn += run.end - run.start;
    }
    for (const Scheduled& run : pattern.schedule.copy) {
      LaunchLabels& labels = pattern.labels[run.index];
      const NumberedLaunch& numbered = pattern.launches[run.index];
      if (labels.prefetching == 0)
        labels.prefetch =
            label({numbered.op->name, "prefetch", {{"staged_bytes", numbered.queued->prefetch.bytes.value}}});
      labels.prefetching += run.end - run.start;
    }
    for (const Segment& segment : graph.graph.segments) {
      pattern.segment_labels.push_back(
          label({std::string(segment_name(segment)), "layer", {{"repeats", segment.repeats}}, "repeat"}));
    }
    pattern.closing_label = label({model_ ? "scheduler" : "between calls", "idle"});
    for (const QueuedSegment& segment : graph.queue.segments)
      pattern.counts.push_back(product(segment.repeats, graph.queue.copies));
    return pattern;
  }

  void draw_launches(const Pattern& pattern, Ticks origin, bool detailed) {
    const LaunchSchedule& schedule = pattern.schedule;
    const auto at = [&](const Scheduled& run) { return Stretch{origin + run.start, origin + run.end}; };
    // A collective may be cut where a repeat ends, so a launch's bytes are shared out by time.
    const auto count = [&](const Scheduled& run, Stretch moving) {
      const NumberedLaunch& numbered = pattern.launches[run.index];
      const double share = product(run.end - run.start) / product(pattern.labels[run.index].drawn);
      count_traffic(numbered.launch->figures, pattern.counts[numbered.segment] * share, moving);
    };
    const auto draw_collective = [&](const Scheduled& run) {
      draw(row(kLink), pattern.labels[run.index].op, at(run));
      count(run, at(run));
    };

    std::vector<std::size_t> repeats(pattern.segment_labels.size());
    for (const Scheduled& run : schedule.repeats) {
      if (model_) draw(row(kLayers), pattern.segment_labels[run.index], at(run), repeats[run.index]++);
    }
    for (const Scheduled& run : schedule.host) draw(row(kHost), pattern.labels[run.index].host, at(run));
    for (const Scheduled& run : schedule.link) draw_collective(run);
    for (const Scheduled& run : schedule.copy) {
      const LaunchLabels& labels = pattern.labels[run.index];
      const NumberedLaunch& numbered = pattern.launches[run.index];
      const double share = product(run.end - run.start) / product(labels.prefetching);
      draw(row(kCopy), labels.prefetch, at(run));
      count_staged(numbered.launch->figures, pattern.counts[numbered.segment] * share, at(run));
    }

    std::vector<bool> seen(pattern.launches.size());
    for (std::size_t i = 0; i < schedule.compute.size(); ++i) {
      const Scheduled& run = schedule.compute[i];
      const NumberedLaunch& numbered = pattern.launches[run.index];
      if (!numbered.launch->kernel) {
        draw_collective(run);
        continue;
      }
      const auto same_op = [&](std::size_t index) {
        return index < pattern.launches.size() && pattern.launches[index].op == numbered.op;
      };
      if (run.index == 0 || !same_op(run.index - 1)) {
        std::size_t more = 0;
        while (same_op(run.index + more + 1)) ++more;
        draw(row(kCompute), pattern.labels[run.index].op,
             {at(run).start, at(schedule.compute[i + more]).end});
      }
      const Stretch running{at(run).start + sim::to_ticks(numbered.queued->device - numbered.launch->running),
                            at(run).end};
      draw(row(kCompute), pattern.labels[run.index].kernel, running);
      count(run, running);
      if (!detailed || seen[run.index]) continue;
      seen[run.index] = true;
      draw_levels(numbered, *numbered.launch->kernel, running);
      draw_cores(numbered, *numbered.launch->kernel, running);
    }
    if (schedule.closing.end > schedule.closing.start)
      draw(row(kCompute), pattern.closing_label, at(schedule.closing));
  }

  void draw_levels(const NumberedLaunch& numbered, const PlannedKernel& planned, Stretch running) {
    const InspectedLaunch& launch = *numbered.launch;
    const Demand demand = launch.cost.demand(planned.kernel.grid.blocks(), planned.kernel.grid.steps());
    const std::size_t first_shared = hardware_.levels.size() - hardware_.shared_levels().size();
    for (std::size_t level = 0; level < hardware_.levels.size(); ++level) {
      if (!launch.figures.traffic(level)) continue;
      Timeline::Label use{numbered.op->name,
                          "memory",
                          {{"read_bytes", launch.figures.reads[level].value},
                           {"write_bytes", launch.figures.writes[level].value}}};
      if (level >= first_shared)
        use.details.emplace_back("busy_us", in_microseconds(demand.shared[level - first_shared]));
      std::string name = hardware_.levels[level].name;
      if (std::ranges::count(kRowNames, name) > 0) name += " memory";
      draw(track(group_, {kMemory, level}, name), label(std::move(use)), running);
    }
  }

  void draw_cores(const NumberedLaunch& numbered, const PlannedKernel& planned, Stretch running) {
    const KernelReplay replay = replay_kernel(*numbered.launch, detail_);
    const bool folded = detail_ == Detail::folded;
    const bool steps = detail_ == Detail::steps;
    std::map<std::tuple<std::string_view, std::uint32_t, std::uint32_t>, std::size_t> labels;
    const auto label_of = [&](std::string_view name, const KernelReplay::Place& place) {
      const auto [found, added] =
          labels.try_emplace({name, folded ? place.core : 0, folded ? place.lane : 0});
      if (!added) return found->second;
      Timeline::Label made{std::string(name), "core", {{"op", numbered.op->name}}, folded ? "" : "index"};
      if (folded) {
        const LaneGroup& lane = planned.deal[place.core].lanes[place.lane];
        made.details.insert(made.details.end(), {{"cores", planned.deal[place.core].cores},
                                                 {"lanes", lane.lanes},
                                                 {"blocks", lane.blocks},
                                                 {"steps", lane.steps}});
      }
      return found->second = label(std::move(made));
    };
    const auto at = [&](Ticks start, Ticks end) {
      return Stretch{running.start + start, std::min(running.start + end, running.end)};
    };

    std::vector<sim::TaskId> loads;
    for (sim::TaskId id = 0; id < replay.places.size(); ++id) {
      const sim::Task& task = replay.graph.tasks()[id];
      const sim::TaskHistory& times = replay.history.tasks[id];
      const KernelReplay::Place& place = replay.places[id];
      if (steps && times.start == times.end) continue;
      Timeline::Track& on = timeline_.groups[group_ + 1].tracks[{place.core, place.lane}];
      if (on.name.empty()) {
        on.name = steps
                      ? fmt::format("core {} {}", place.core, name_of(static_cast<CoreUnit>(place.lane)))
                      : fmt::format("{} {} lane {}", folded ? "core group" : "core", place.core, place.lane);
      }
      draw(on, label_of(task.name, place), at(steps ? times.start : times.ready, times.end), place.ordinal);
      if (steps && task.route != sim::kNone && task.latency > 0) loads.push_back(id);
    }

    // Loads overlap in flight, so each takes the first of its core's rows that is free.
    std::ranges::stable_sort(loads, {}, [&](sim::TaskId id) { return replay.history.tasks[id].ready; });
    std::map<std::uint32_t, std::vector<Ticks>> rows;
    for (const sim::TaskId id : loads) {
      const sim::TaskHistory& times = replay.history.tasks[id];
      const KernelReplay::Place& place = replay.places[id];
      std::vector<Ticks>& busy = rows[place.core];
      auto free = std::ranges::find_if(busy, [&](Ticks until) { return until <= times.ready; });
      if (free == busy.end()) free = busy.insert(free, 0);
      *free = times.start;
      const auto number = static_cast<std::size_t>(free - busy.begin());
      Timeline::Track& on =
          timeline_.groups[group_ + 1].tracks[{place.core, names_of(CoreUnit{}).size() + number}];
      if (on.name.empty()) on.name = fmt::format("core {} in flight {}", place.core, number);
      const bool step = std::string_view(replay.graph.tasks()[id].name) == "load";
      draw(on, label_of(step ? "load in flight" : "prologue in flight", place), at(times.ready, times.start),
           place.ordinal);
    }
  }

  const Outcome& outcome_;
  const Hardware& hardware_;
  Detail detail_;
  bool model_;
  bool draws_all_;
  Timeline timeline_;
  std::map<const InspectedGraph*, Pattern> patterns_;
  std::size_t group_ = 0;  // of the device being drawn
  Stretch window_;         // nothing is drawn outside it
};

}  // namespace

void check_timeline_size(const Outcome& outcome, Detail detail) {
  const EventCounts counts(outcome);
  const auto events = [&](Detail level) { return counts.total() + count_core_events(outcome, level); };
  if (events(detail) <= kMostEvents) return;
  const char* remedy = events(Detail::blocks) <= kMostEvents   ? "--detail blocks would do"
                       : events(Detail::folded) <= kMostEvents ? "--detail folded would do"
                       : counts.micro_batches > counts.first_launches
                           ? "fewer --micro-batches would shrink it"
                           : "--layer would shrink it";
  throw InputError("about {:.2g} events are too many to open, and the limit is {:.0e}; {}", events(detail),
                   kMostEvents, remedy);
}

Timeline timeline_of(const Outcome& outcome, const Hardware& hardware, const Conditions& conditions) {
  check_timeline_size(outcome, conditions.detail);
  return TimelineBuilder(outcome, hardware, conditions).build();
}

}  // namespace tilesim
