// Draws on a timeline, on one device at a time.
#pragma once

#include "frontend/timeline/timeline.hpp"

namespace tilesim {

struct Stretch {
  sim::Ticks start = 0;
  sim::Ticks end = 0;
};

struct TimelineWriter {
  // A device's tracks, in order. Each level of memory has a kMemory of its own.
  enum Row : std::size_t { kBatches, kLayers, kHost, kCompute, kLink, kSends, kCopy, kMemory };
  static constexpr auto kRowNames =
      names("micro-batches", "layers", "host", "compute", "link", "sends", "copy");

  const Hardware& hardware;
  Timeline timeline = {};
  std::size_t group = 0;  // of the device; its cores have the next
  Stretch window = {};    // nothing is drawn outside it

  std::size_t label(Timeline::Label made);
  Timeline::Track& track(std::size_t in_group, Timeline::TrackKey key, std::string_view name);
  Timeline::Track& row(Row which) { return track(group, {which, 0}, kRowNames.at(which)); }

  Stretch visible(Stretch stretch) const;
  void draw(Timeline::Track& on, std::size_t what, Stretch stretch, std::size_t ordinal = 0) const;

  // A group has a counter for each level, and then one for the link.
  void transfer(std::size_t in_group, std::size_t counter, Stretch stretch, Bytes bytes);
  void count_staged(const Metrics& metrics, double times, Stretch stretch);
  // All but what was staged.
  void count_traffic(const Metrics& metrics, double times, Stretch stretch);
};

}  // namespace tilesim
