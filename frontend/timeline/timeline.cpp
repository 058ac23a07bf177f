#include "frontend/timeline/timeline.hpp"

#include <set>

#include "frontend/timeline/launch_tracks.hpp"
#include "frontend/timeline/schedule_tracks.hpp"
#include "frontend/timeline/size.hpp"

namespace tilesim {
namespace {

using sim::Ticks;

class TimelineBuilder {
 public:
  TimelineBuilder(const Outcome& outcome, const Hardware& hardware, const Conditions& conditions)
      : outcome_(outcome),
        conditions_(conditions),
        draws_all_(draws_every_micro_batch(outcome)),
        writer_{hardware} {
    writer_.timeline.groups.push_back({"run"});
    const std::vector<StageLayers>& stages = outcome.inspected.front().stages;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      const LayerRange layers = stages[stage].layers;
      const std::string name = stages.size() == 1 ? "device" : fmt::format("stage {}", stage);
      Timeline::Group device{
          stages.size() == 1 ? name : fmt::format("{}: layers {} to {}", name, layers.first, layers.end - 1)};
      for (const MemoryLevel& level : hardware.levels) device.counters.push_back({level.name});
      device.counters.push_back({"link"});
      writer_.timeline.groups.push_back(std::move(device));
      writer_.timeline.groups.push_back({name + " cores"});
    }
  }

  Timeline build() {
    Ticks now = 0;
    for (std::size_t step = 0; step < outcome_.inspected.size(); ++step) now = draw_step(step, now);
    auto& notes = writer_.timeline.notes;
    notes.emplace_back("Cores and memory levels are drawn for the first repeat of each kind of layer.");
    if (outcome_.trained) {
      draw_schedule(writer_, *outcome_.trained);
      notes.emplace_back(
          "The device has each kind of pass once. The schedule has their order on every stage.");
    } else if (outcome_.inspected.size() > 1) {
      notes.emplace_back(
          "Each sampled decode step is drawn once, then the steps that it stands for as one slice. Only the "
          "first has cores.");
    }
    if (!draws_all_) notes.emplace_back("Operators are drawn for one micro-batch of each size.");
    return std::move(writer_.timeline);
  }

 private:
  struct DrawnGraph {
    LaunchTracks tracks;
    std::set<std::size_t> drawn_on = {};  // groups
  };

  DrawnGraph& graph_of(const InspectedGraph& graph) {
    if (!graphs_.contains(&graph)) graphs_.emplace(&graph, DrawnGraph{{writer_, graph, conditions_}});
    return graphs_.at(&graph);
  }

  static std::size_t device_group(std::size_t stage) { return 1 + 2 * stage; }

  // Returns when the steps that it stands for end.
  Ticks draw_step(std::size_t index, Ticks now) {
    const InspectedStep& step = outcome_.inspected[index];
    const StepReplay replay = replay_step(step);
    const Stretch whole{now, now + replay.end - replay.start};
    const char* name = conditions_.caller == Caller::model || outcome_.trained ? step.title() : "call";
    writer_.window = whole;
    writer_.draw(writer_.track(0, {}, "steps"), writer_.label({name, "step", {{"stands_for", step.weight}}}),
                 whole);

    const std::size_t batch_label = writer_.label({"micro-batch", "micro-batch", {}, "micro_batch"});
    for (sim::TaskId id = 0; id < replay.stages.tasks.size(); ++id) {
      const auto at = [&, shift = now - replay.start](sim::TaskId task) {
        return Stretch{replay.history.tasks[task].start + shift, replay.history.tasks[task].end + shift};
      };
      const StageTask& task = replay.stages.tasks[id];
      const InspectedStep::MicroBatches& equal = *replay.micro_batches[task.micro_batch];
      writer_.window = whole;
      writer_.window = writer_.visible(at(id));
      if (writer_.window.start >= writer_.window.end) continue;
      writer_.group = device_group(task.stage);
      if (task.send) {
        draw_send(graph_of(*equal.handover).tracks, task, at(id));
        if (at(id + 1).start < whole.end)
          writer_.timeline.arrows.push_back(
              {{writer_.group, {TimelineWriter::kSends, 0}, writer_.window.start},
               {device_group(task.stage + 1), {TimelineWriter::kBatches, 0}, at(id + 1).start}});
        continue;
      }
      writer_.draw(writer_.row(TimelineWriter::kBatches), batch_label, at(id), task.micro_batch);
      DrawnGraph& graph = graph_of(*equal.graphs[step.stages[task.stage].kind]);
      const bool begins = at(id).start >= whole.start;
      const bool first = begins && graph.drawn_on.insert(writer_.group).second;
      if (first || draws_all_) {
        graph.tracks.draw(at(id).start, first && graph.drawn_on.size() == 1 && index < kDetailedSteps &&
                                            &equal == step.micro_batches.data());
      } else {
        writer_.count_traffic(graph.tracks.total(), 1, at(id));
        writer_.count_staged(graph.tracks.total(), 1, at(id));
      }
    }
    graphs_.clear();
    return draw_rest(step, whole);
  }

  Ticks draw_rest(const InspectedStep& step, Stretch drawn) {
    const double more = step.weight - 1;
    if (more <= 0) return drawn.end;
    writer_.window = {drawn.end, sim::to_ticks(sim::to_seconds(drawn.end) +
                                               sim::to_seconds(drawn.end - drawn.start) * more)};
    const std::size_t rest =
        writer_.label({fmt::format("{} more decode steps", more), "step", {{"stands_for", more}}});
    writer_.draw(writer_.track(0, {}, "steps"), rest, writer_.window);
    for (std::size_t stage = 0; stage < step.stages.size(); ++stage) {
      writer_.group = device_group(stage);
      writer_.draw(writer_.row(TimelineWriter::kBatches), rest, writer_.window);
      const std::vector<Timeline::Counter>& counters = writer_.timeline.groups[writer_.group].counters;
      for (std::size_t counter = 0; counter < counters.size(); ++counter) {
        const std::vector<Timeline::Transfer>& transfers = counters[counter].transfers;
        Bytes bytes;
        for (std::size_t i = transfers.size(); i > 0 && transfers[i - 1].start >= drawn.start; --i)
          bytes += transfers[i - 1].bytes;
        writer_.transfer(writer_.group, counter, writer_.window, bytes * more);
      }
    }
    return writer_.window.end;
  }

  void draw_send(const LaunchTracks& handover, const StageTask& task, Stretch stretch) {
    writer_.draw(writer_.row(TimelineWriter::kSends), handover.first_op_label(), stretch);
    writer_.transfer(writer_.group, writer_.hardware.levels.size(), stretch, handover.total().sent);
    for (std::size_t level = 0; level < writer_.hardware.levels.size(); ++level) {
      writer_.transfer(writer_.group, level, stretch, handover.total().reads[level]);
      writer_.transfer(device_group(task.stage + 1), level, stretch, handover.total().writes[level]);
    }
  }

  const Outcome& outcome_;
  const Conditions& conditions_;
  bool draws_all_;
  TimelineWriter writer_;
  std::map<const InspectedGraph*, DrawnGraph> graphs_;
};

}  // namespace

Timeline timeline_of(const Outcome& outcome, const Hardware& hardware, const Conditions& conditions) {
  check_timeline_size(outcome, conditions.detail);
  return TimelineBuilder(outcome, hardware, conditions).build();
}

}  // namespace tilesim
