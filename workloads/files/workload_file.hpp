// A workload as a JSON file: its operator graphs, and how they are run.
#pragma once

#include "workloads/sharding/sharded_step.hpp"
#include "workloads/simulation/conditions.hpp"

namespace tilesim {

// The device that a run was saved on. It chooses nothing: a replay only compares it with its own.
struct SavedOn {
  std::string hardware;
  Settings changes;  // each with the value that it came to
};

struct WorkloadFile {
  // One simulation, which stands for `weight` steps.
  struct Pass {
    ShardedStep step;
    double weight = 1;
  };

  std::string name;
  // Defaults, which a question's own choices replace.
  std::string stack;
  std::string stack_version;
  std::string system;
  Settings conditions;
  std::map<std::string, Mapping, std::less<>> pins;

  std::optional<SavedOn> saved_on;

  Caller caller = Caller::model;
  Phase phase = Phase::prefill;
  std::vector<Pass> passes;

  // The rest is found by reading.
  std::string path;
  std::string text;
  Count devices = 1;
  bool decodes_alike = true;  // the passes after the first all have the same GEMMs
  // What it asks of a device, each with its place in the file.
  std::vector<std::pair<std::string, DType>> arithmetic;
  std::vector<std::pair<std::string, std::vector<Home>>> homes;
  std::vector<std::pair<std::string, Footprint>> footprints;
};

WorkloadFile read_workload(const std::string& path);

// Throws InputError, with the place in the file, if the device lacks what the workload needs.
void check_workload(const WorkloadFile& file, const Hardware& hardware);

// Of the fullest device, at its fullest. It holds the KV cache of all the micro-batches, and the activations
// of one.
MemoryUse memory_use(const WorkloadFile& file, const Workspace& workspace);

// `read_workload` takes it back to the same graphs, to the last bit.
std::string workload_text(const WorkloadFile& file);

}  // namespace tilesim
