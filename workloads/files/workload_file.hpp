// A workload as a JSON file: its operator graphs, and how they are run.
#pragma once
#include "workloads/graph/memory_use.hpp"
#include "workloads/ops/interface/file_limits.hpp"
#include "workloads/ops/interface/tensor_table.hpp"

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
  // Defaults, which a spec's own choices replace.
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
  files::Needs needs;
};

// `conditions` are the keys of a run that a file may give defaults for. They take the file's values.
WorkloadFile read_workload(const std::string& path, const Fields& conditions);

// Of the fullest device, at its fullest. It holds the KV cache of all the micro-batches, and the activations
// of one.
MemoryUse memory_use(const WorkloadFile& file, const Workspace& workspace);

// `read_workload` takes it back to the same graphs, to the last bit.
std::string workload_text(const WorkloadFile& file);

namespace files {

// `Io` is an Entry or a Written, so reading and writing cannot drift apart.
template <class Io>
void layout_keys(Io& io, Layout& layout) {
  io.may("tp", layout.tp, 1, kDegree);
  io.may("dp", layout.dp, 1, kDegree);
  io.may("ep", layout.ep, 1, kDegree);
  io.may("cp", layout.cp, 1, kDegree);
}

}  // namespace files

}  // namespace tilesim
