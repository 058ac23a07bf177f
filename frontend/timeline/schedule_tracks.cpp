#include "frontend/timeline/schedule_tracks.hpp"

namespace tilesim {

void draw_schedule(TimelineWriter& writer, const Trained& trained) {
  const std::size_t group = writer.timeline.groups.size();
  writer.timeline.groups.push_back(
      {fmt::format("schedule of {} micro-batches", trained.drawn.micro_batches)});
  writer.window = {0, sim::to_ticks(std::ranges::max(trained.updated))};
  const auto draw = [&](std::size_t stage, std::size_t label, Seconds start, Seconds end, Count ordinal) {
    writer.draw(writer.track(group, {stage, 0}, fmt::format("stage {}", stage)), label,
                {sim::to_ticks(start), sim::to_ticks(end)}, static_cast<std::size_t>(ordinal));
  };
  const std::size_t forward = writer.label({"forward", "pass", {}, "micro_batch"});
  const std::size_t backward = writer.label({"backward", "pass", {}, "micro_batch"});
  for (const ScheduledPass& pass : trained.schedule.passes)
    draw(pass.stage, pass.backward ? backward : forward, pass.start, pass.end, pass.micro_batch);
  const std::size_t reduction = writer.label({"reduction", "pass"});
  const std::size_t update = writer.label({"update", "pass"});
  for (std::size_t stage = 0; stage < trained.drawn.stages; ++stage) {
    draw(stage, reduction, trained.schedule.ends[stage], trained.reduced[stage], 0);
    draw(stage, update, trained.update_start, trained.updated[stage], 0);
  }
}

}  // namespace tilesim
