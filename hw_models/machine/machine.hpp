// Devices, and work on any number of streams. What runs at the same time on a device shares its cores, its
// caches and memories, and its links, at max-min fair rates that change only at events.
#pragma once

#include "hw_models/devices/hardware.hpp"
#include "sim/spans.hpp"

namespace tilesim {

// The share of each of a device's resources that some work takes when it runs alone. The shared levels come
// first.
inline constexpr std::size_t kCoreLoad = kMaxSharedLevels;
// Places for blocks, which a collective holds whether or not they compute.
inline constexpr std::size_t kPlaceLoad = kCoreLoad + 1;
// Each stands for the links of the system that the collectives under way load alike.
inline constexpr std::size_t kLinkLoad = kPlaceLoad + 1;
inline constexpr std::size_t kLinkClasses = 4;
using Load = std::array<double, kLinkLoad + kLinkClasses>;

struct Work {
  const char* name = "";
  Seconds time;  // when it runs alone
  Load load{};
  Seconds latency = {};  // before it starts
};

class Machine {
 public:
  using StreamId = std::uint32_t;

  explicit Machine(std::size_t devices = 1) { graph_.network().add_resource(1, devices * Load{}.size()); }

  // A stream runs its work in order. The host's is one whose work takes nothing of its device.
  StreamId add_stream(std::size_t device = 0) {
    streams_.push_back({device});
    return static_cast<StreamId>(streams_.size() - 1);
  }

  // Entries of `after` that are kNone are passed over.
  sim::TaskId submit(StreamId stream, const Work& work, std::initializer_list<sim::TaskId> after = {});
  void add_dependency(sim::TaskId before, sim::TaskId after) { graph_.add_dependency(before, after); }
  // The work that was last submitted to a stream, or kNone.
  sim::TaskId last(StreamId stream) const { return streams_[stream].last; }
  StreamId stream_of(sim::TaskId task) const { return graph_.tasks()[task].track; }

  std::vector<sim::Span> run() const { return sim::run_for_spans(graph_); }
  const sim::TaskGraph& graph() const { return graph_; }

 private:
  struct Stream {
    std::size_t device;
    sim::TaskId last = sim::kNone;
  };

  sim::TaskGraph graph_;
  SmallVector<Stream, 4> streams_;
};

}  // namespace tilesim
