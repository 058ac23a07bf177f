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

// What a profiler saw of one operator, in each repeat of its segment.
struct RecordedRuns {
  std::string op;
  std::string kernel;  // the longest of those that it launched
  Count kernels = 0;   // none for a copy or a fill
  Count stream = 0;
  bool simulated = false;
  bool linked = false;  // the trace says which of the program's operators launched it
  std::vector<Seconds> times;
  std::vector<Seconds> starts;
  std::vector<Seconds> waits;  // for which the device had been idle, because the host had not launched it yet
};

// What a run may change in a file that was imported from a module.
struct ModuleChoices {
  Count batch = 0;  // 0 for the file's own
  Count seq = 0;
  std::optional<DType> dtype;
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

  // Of an importer's file.
  std::vector<std::string> notes;
  bool is_module = false;                           // it is neither sharded nor fused yet
  std::map<std::string, Count, std::less<>> sizes;  // that its figures may be formulas of
  Count split_units = 0;   // that a tensor-parallel group divides among its devices; 0 if nothing is split
  std::string split_note;  // a warning on what such a group leaves whole
  std::string recorded_on;
  std::vector<RecordedRuns> recorded;

  // The rest is found by reading.
  std::string path;
  std::string text;
  files::Needs needs;
};

// `conditions` are the keys of a run that a file may give defaults for. They take the file's values.
WorkloadFile read_workload(const std::string& path, const Fields& conditions);

// A module's file, read again with other sizes or another format.
WorkloadFile reread_workload(const WorkloadFile& file, const Fields& conditions,
                             const ModuleChoices& choices);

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
