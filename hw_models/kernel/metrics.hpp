// Time, work, traffic and energy, and what the time was spent waiting for.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Indexed as Hardware::levels is.
template <class T>
using PerLevel = std::array<T, 2 + kMaxSharedLevels>;

// What time went to, apart from the memory levels.
enum class Wait {
  launch,
  latency,
  matrix,
  vector,
  sfu,
  link,
  pipeline,
  port,
  in_flight,
  power,
  mesh,
  dies,
  in_memory,
  requests,
  stragglers,
  unknown
};
constexpr auto names_of(Wait /*unused*/) {
  return names("launch", "latency", "matrix", "vector", "sfu", "link", "pipeline", "port", "in_flight",
               "power", "mesh", "dies", "in_memory", "requests", "stragglers", "unknown");
}

// Everything here adds up over kernels, operators and steps.
struct Metrics {
  Seconds time;
  Seconds busy;  // with a kernel running
  Flops flops;
  Flops issued_flops;
  Flops vector_flops;
  Bytes compulsory;
  PerLevel<Bytes> reads{};
  PerLevel<Bytes> writes{};
  PerLevel<Bytes> staged{};  // of those, what prefetch read from each tier and wrote to main memory
  Bytes sent;                // over its links
  Joules energy;
  PerLevel<Joules> level_energy{};
  // These two split `time`: a kernel's busiest resource has its share, and the rest is latency.
  EnumArray<Wait, Seconds> waits{};
  PerLevel<Seconds> level_waits{};

  void add(const Metrics& other, double times = 1);
  Bytes traffic(std::size_t level) const { return reads[level] + writes[level]; }
  // The name of what it waited for longest.
  std::string_view bound(const Hardware& hardware) const;
  // Every wait by name, the longest first.
  std::vector<std::pair<std::string_view, Seconds>> ranked_waits(const Hardware& hardware) const;
  // Of the bytes asked of a cache, those that went no further.
  double hit_rate(std::size_t level, const Hardware& hardware) const;
  // The share of issued products that is padding or masked.
  double waste() const { return issued_flops ? std::max(0.0, 1 - flops / issued_flops) : 0; }
};

// How long one link of the system would take over a collective's bytes, at its nominal rate.
struct LinkUse {
  Count link;
  std::size_t medium;
  Seconds busy;  // for each byte of the buffer
};

// What a transfer over the links takes when it runs alone.
struct Communication {
  std::string_view algorithm;  // a literal, such as "ring_ll"
  // The two add up to the kernel's time on the device, as a profiler shows it, less the launch ramp.
  Seconds latency;   // handshakes and hops
  Seconds transfer;  // of the flows
  // Of one device.
  Bytes sent;
  Bytes memory_reads;
  Bytes memory_writes;
  Count cores = 0;          // that its kernel occupies
  bool takes_norm = false;  // its kernel holds whole rows at the end, so it can normalise them
  std::shared_ptr<const std::vector<LinkUse>> links = nullptr;
  // By medium: the buffer's bytes over the share of the rate that it gets.
  std::array<double, 2> link_scales{};
  // It is no transfer, but a kernel of which only the time is known. That is its latency, with the launch
  // ramp.
  bool recorded = false;
};

}  // namespace tilesim
