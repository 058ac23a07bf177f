#include "frontend/timeline/launch_tracks.hpp"

#include "frontend/timeline/kernel_tracks.hpp"

namespace tilesim {

LaunchTracks::LaunchTracks(TimelineWriter& writer, const InspectedGraph& graph, const Conditions& conditions)
    : writer_(writer),
      detail_(conditions.detail),
      model_(conditions.caller == Caller::model),
      schedule_(unroll_launch_queue(graph.queue)),
      launches_(number_launches(graph)) {
  for (const NumberedLaunch& numbered : launches_) {
    labels_.push_back(labels_of(*numbered.op, *numbered.launch));
    total_.add(numbered.launch->metrics,
               product(graph.queue.segments[numbered.segment].repeats, graph.queue.copies));
  }
  const auto count_drawn = [&](const std::vector<Scheduled>& stream) {
    for (const Scheduled& run : stream) labels_[run.index].drawn += run.end - run.start;
  };
  count_drawn(schedule_.compute);
  for (const auto& stream : schedule_.beside) count_drawn(stream.second);
  for (const Scheduled& run : schedule_.copy) {
    Labels& labels = labels_[run.index];
    const NumberedLaunch& numbered = launches_[run.index];
    if (labels.prefetching == 0)
      labels.prefetch = writer_.label(
          {numbered.op->name, "prefetch", {{"staged_bytes", numbered.queued->prefetch.bytes.value}}});
    labels.prefetching += run.end - run.start;
  }
  for (const Segment& segment : graph.graph.segments) {
    segment_labels_.push_back(writer_.label(
        {std::string(segment_name(segment)), "layer", {{"repeats", segment.repeats}}, "repeat"}));
  }
  closing_label_ = writer_.label({model_ ? "scheduler" : "between calls", "idle"});
  for (const QueuedSegment& segment : graph.queue.segments)
    counts_.push_back(product(segment.repeats, graph.queue.copies));
}

LaunchTracks::Labels LaunchTracks::labels_of(const Operator& op, const InspectedLaunch& launch) {
  Timeline::Label whole{op.name, "operator", {{"kind", std::string(op.type().name)}}};
  Timeline::Label own{"", "kernel", {{"bound", std::string(launch.metrics.bound(writer_.hardware))}}};
  if (launch.kernel) {
    own.name = launch.kernel->kernel.name;
    own.details.emplace_back("blocks", launch.kernel->kernel.grid.blocks());
    own.details.emplace_back("flops", launch.metrics.flops.value);
  } else {
    whole.category = "collective";
    whole.details.emplace_back("algorithm", std::string(launch.algorithm));
    whole.details.emplace_back("sent_bytes", launch.metrics.sent.value);
  }
  return {writer_.label(std::move(whole)), writer_.label(std::move(own)), writer_.label({op.name, "launch"})};
}

void LaunchTracks::draw(sim::Ticks origin, bool detailed) const {
  const auto at = [&](const Scheduled& run) { return Stretch{origin + run.start, origin + run.end}; };
  // A collective may be cut where a repeat ends, so a launch's bytes are shared out by time.
  const auto count = [&](const Scheduled& run, Stretch moving) {
    const NumberedLaunch& numbered = launches_[run.index];
    const double share = as_double(run.end - run.start) / as_double(labels_[run.index].drawn);
    writer_.count_traffic(numbered.launch->metrics, counts_[numbered.segment] * share, moving);
  };
  const auto draw_collective = [&](const Scheduled& run) {
    writer_.draw(writer_.row(TimelineWriter::kLink), labels_[run.index].op, at(run));
    count(run, at(run));
  };

  std::vector<std::size_t> repeats(segment_labels_.size());
  for (const Scheduled& run : schedule_.repeats) {
    if (model_)
      writer_.draw(writer_.row(TimelineWriter::kLayers), segment_labels_[run.index], at(run),
                   repeats[run.index]++);
  }
  for (const Scheduled& run : schedule_.host)
    writer_.draw(writer_.row(TimelineWriter::kHost), labels_[run.index].host, at(run));
  for (const auto& [stream, runs] : schedule_.beside) {
    for (const Scheduled& run : runs) {
      if (stream == kCollectiveStream) {
        draw_collective(run);
        continue;
      }
      const std::size_t number = stream - kCollectiveStream;
      writer_.draw(
          writer_.track(writer_.group, {TimelineWriter::kCompute, number}, fmt::format("stream {}", number)),
          labels_[run.index].op, at(run));
      count(run, at(run));
    }
  }
  for (const Scheduled& run : schedule_.copy) {
    const Labels& labels = labels_[run.index];
    const NumberedLaunch& numbered = launches_[run.index];
    const double share = as_double(run.end - run.start) / as_double(labels.prefetching);
    writer_.draw(writer_.row(TimelineWriter::kCopy), labels.prefetch, at(run));
    writer_.count_staged(numbered.launch->metrics, counts_[numbered.segment] * share, at(run));
  }

  std::vector<bool> seen(launches_.size());
  for (std::size_t i = 0; i < schedule_.compute.size(); ++i) {
    const Scheduled& run = schedule_.compute[i];
    const NumberedLaunch& numbered = launches_[run.index];
    if (!numbered.launch->kernel) {
      draw_collective(run);
      continue;
    }
    const auto same_op = [&](std::size_t index) {
      return index < launches_.size() && launches_[index].op == numbered.op;
    };
    if (run.index == 0 || !same_op(run.index - 1)) {
      std::size_t more = 0;
      while (same_op(run.index + more + 1)) ++more;
      writer_.draw(writer_.row(TimelineWriter::kCompute), labels_[run.index].op,
                   {at(run).start, at(schedule_.compute[i + more]).end});
    }
    const Stretch running{at(run).start + sim::to_ticks(numbered.queued->device - numbered.launch->running),
                          at(run).end};
    writer_.draw(writer_.row(TimelineWriter::kCompute), labels_[run.index].kernel, running);
    count(run, running);
    if (!detailed || seen[run.index]) continue;
    seen[run.index] = true;
    draw_levels(writer_, numbered, *numbered.launch->kernel, running);
    draw_cores(writer_, numbered, *numbered.launch->kernel, running, detail_);
  }
  if (schedule_.closing.end > schedule_.closing.start)
    writer_.draw(writer_.row(TimelineWriter::kCompute), closing_label_, at(schedule_.closing));
}

}  // namespace tilesim
