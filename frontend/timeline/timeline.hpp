// An inspected simulation laid out in time, on tracks. It knows no file format.
#pragma once

#include <variant>

#include "sim/time.hpp"
#include "workloads/run/simulate_step.hpp"

namespace tilesim {

struct Timeline {
  // What many slices have in common.
  struct Label {
    std::string name;
    std::string_view category;
    std::vector<std::pair<std::string_view, std::variant<double, std::string>>> details = {};
    std::string_view counts = {};  // what a slice's ordinal is
  };
  // On one track, slices nest or do not overlap, and one comes before those inside it.
  struct Slice {
    std::size_t label;
    sim::Ticks start;
    sim::Ticks end;
    std::size_t ordinal = 0;
  };
  struct Track {
    std::string name;
    std::vector<Slice> slices;
  };
  // Bytes that move at an even rate. Transfers may overlap.
  struct Transfer {
    sim::Ticks start;
    sim::Ticks end;
    Bytes bytes;
  };
  struct Counter {
    std::string name;
    std::vector<Transfer> transfers;
  };
  using TrackKey = std::pair<std::size_t, std::size_t>;  // sorts the tracks of a group
  struct Group {
    std::string name;
    std::map<TrackKey, Track> tracks;
    std::vector<Counter> counters;
  };
  // The slice that starts there.
  struct Anchor {
    std::size_t group;
    TrackKey track;
    sim::Ticks time;
  };

  std::vector<Label> labels;
  std::vector<Group> groups;
  std::vector<std::pair<Anchor, Anchor>> arrows;
  std::vector<std::string> notes;  // on what is drawn only once
};

// Throws InputError if it would be too large to open.
Timeline timeline_of(const Outcome& outcome, const Hardware& hardware, const Conditions& conditions);

}  // namespace tilesim
