#include "frontend/timeline/timeline_writer.hpp"

namespace tilesim {

std::size_t TimelineWriter::label(Timeline::Label made) {
  timeline.labels.push_back(std::move(made));
  return timeline.labels.size() - 1;
}

Timeline::Track& TimelineWriter::track(std::size_t in_group, Timeline::TrackKey key, std::string_view name) {
  Timeline::Track& found = timeline.groups[in_group].tracks[key];
  if (found.name.empty()) found.name = name;
  return found;
}

Stretch TimelineWriter::visible(Stretch stretch) const {
  return {std::max(stretch.start, window.start), std::min(stretch.end, window.end)};
}

void TimelineWriter::draw(Timeline::Track& on, std::size_t what, Stretch stretch, std::size_t ordinal) const {
  const auto [start, end] = visible(stretch);
  if (start < end) on.slices.push_back({what, start, end, ordinal});
}

void TimelineWriter::transfer(std::size_t in_group, std::size_t counter, Stretch stretch, Bytes bytes) {
  const auto [start, end] = visible(stretch);
  if (start >= end || !bytes) return;
  timeline.groups[in_group].counters[counter].transfers.push_back(
      {start, end, bytes * (as_double(end - start) / as_double(stretch.end - stretch.start))});
}

void TimelineWriter::count_staged(const Metrics& metrics, double times, Stretch stretch) {
  for (std::size_t level = hardware.main_level(); level < hardware.levels.size(); ++level)
    transfer(group, level, stretch, metrics.staged[level] * times);
}

void TimelineWriter::count_traffic(const Metrics& metrics, double times, Stretch stretch) {
  for (std::size_t level = 0; level < hardware.levels.size(); ++level)
    transfer(group, level, stretch, (metrics.traffic(level) - metrics.staged[level]) * times);
  transfer(group, hardware.levels.size(), stretch, metrics.sent * times);
}

}  // namespace tilesim
