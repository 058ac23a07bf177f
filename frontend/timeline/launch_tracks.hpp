// A graph's launches on the host and on a device's streams.
#pragma once

#include "frontend/timeline/launch_schedule.hpp"
#include "frontend/timeline/replay.hpp"
#include "frontend/timeline/timeline_writer.hpp"

namespace tilesim {

// Laid out once, and drawn for any micro-batch and stage.
class LaunchTracks {
 public:
  LaunchTracks(TimelineWriter& writer, const InspectedGraph& graph, const Conditions& conditions);

  // With `detailed`, the first launch of each kernel has its levels and cores too.
  void draw(sim::Ticks origin, bool detailed) const;

  const Metrics& total() const { return total_; }
  std::size_t first_op_label() const { return labels_.front().op; }

 private:
  struct Labels {
    std::size_t op;
    std::size_t kernel;
    std::size_t host;
    sim::Ticks drawn = 0;  // over all its repeats
    std::size_t prefetch = 0;
    sim::Ticks prefetching = 0;
  };

  Labels labels_of(const Operator& op, const InspectedLaunch& launch);

  TimelineWriter& writer_;
  Detail detail_;
  bool model_;
  LaunchSchedule schedule_;
  std::vector<NumberedLaunch> launches_;
  std::vector<Labels> labels_;
  std::vector<std::size_t> segment_labels_;
  std::vector<double> counts_;  // of each launch of a segment
  std::size_t closing_label_ = 0;
  Metrics total_;
};

}  // namespace tilesim
