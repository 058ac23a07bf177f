// What a simulation found.
#pragma once

#include <string>
#include <vector>

#include "hw_models/occupancy.hpp"
#include "hw_models/profile.hpp"
#include "workloads/graph/op_graph.hpp"
#include "workloads/kernels/mapping.hpp"

namespace tilesim {

// Indexed as Hardware::levels is.
template <class T>
using PerLevel = std::array<T, 2 + kMaxSharedLevels>;

// What time went to, apart from the memory levels.
enum class Wait { launch, latency, matrix, vector, sfu, link, pipeline };
constexpr auto names_of(Wait /*unused*/) {
  return names("launch", "latency", "matrix", "vector", "sfu", "link", "pipeline");
}

// Everything here adds up over kernels, operators and steps.
struct Figures {
  Seconds time;
  Seconds busy;  // with a kernel running
  Flops flops;
  Flops issued_flops;
  Flops vector_flops;
  Bytes compulsory;
  PerLevel<Bytes> reads{};
  PerLevel<Bytes> writes{};
  Bytes sent;  // over its links
  Joules energy;
  PerLevel<Joules> level_energy{};
  // These two split `time`: a kernel's busiest resource has its share, and the rest is latency.
  EnumArray<Wait, Seconds> waits{};
  PerLevel<Seconds> level_waits{};

  void add(const Figures& other, double times = 1);
  Bytes traffic(std::size_t level) const { return reads[level] + writes[level]; }
  // The name of what it waited for longest.
  std::string_view bound(const Hardware& hardware) const;
};

struct KernelResult {
  std::string_view name;
  Family family = Family::rows;
  Mapping mapping;
  Footprint footprint;
  Occupancy occupancy;
  double blocks = 0;
  double waves = 0;
  Seconds time;  // of one launch
};

struct OpResult {
  std::string name;
  std::string_view kind;
  Component component = Component::ffn;
  double count = 0;
  Figures figures;  // for all `count` together
  Mapping mapping;  // of its first tiled kernel
  std::vector<KernelResult> kernels;
  std::string_view algorithm = {};  // of a collective
};

struct Result {
  std::vector<OpResult> ops;
  Figures total;
  Hertz clock;

  // Adds to the operator of the same name, if there is one.
  void add(const OpResult& op, double times = 1);
  // The clock becomes the mean over both.
  void add(const Result& other, double times);
};

}  // namespace tilesim
