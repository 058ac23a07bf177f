// What a simulation found.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

struct KernelResult {
  std::string_view name;
  std::size_t position = 0;  // among its operator's launches
  Family family = Family::rows;
  DType dtype = DType::bf16;
  Mapping mapping;
  Footprint footprint;
  Occupancy occupancy;
  double blocks = 0;
  double waves = 0;
  Seconds time;      // of one launch
  double tasks = 0;  // that the engine ran for it
  double count = 0;
  Metrics metrics;                        // for all `count` together
  std::vector<Alternative> alternatives;  // the fastest first, and its own mapping among them
};

struct OpResult {
  std::string name;
  std::string_view kind;
  Component component = Component::ffn;
  double count = 0;
  Metrics metrics;  // for all `count` together
  Mapping mapping;  // of its first tiled kernel
  std::vector<KernelResult> kernels;
  Provenance provenance = Provenance::measured;
  std::string_view algorithm = {};  // of a collective
};

struct InspectedGraph;

struct Result {
  std::vector<OpResult> ops;
  Metrics total;
  Hertz clock;
  std::shared_ptr<const InspectedGraph> inspected = {};

  // Adds to the operator of the same name, if there is one.
  void add(const OpResult& op, double times = 1);
  // The clock becomes the mean over both.
  void add(const Result& other, double times);
};

}  // namespace tilesim
