// A run, with its words parsed by the one table of keys.
#pragma once

#include <optional>

#include <set>
#include "workloads/compile/conditions.hpp"
#include "workloads/models/step.hpp"
#include "workloads/ops/interface/single_operator.hpp"
#include "workloads/run/run_spec.hpp"
#include "workloads/run/serving_load.hpp"
#include "workloads/run/training.hpp"

namespace tilesim {

class Service;
class Sources;
struct WorkloadFile;

// The op of a run that runs a workload file.
inline constexpr const char* kFileOp = "workload";
inline constexpr const char* kServeOp = "serve";

struct Run {
  std::string op;  // a measurement op: "gemm", "rmsnorm", "layer", "step"...
  OpKeys keys;     // of a single operator
  Step step;
  Layout layout;
  std::optional<Model> model;

  Conditions conditions;
  std::shared_ptr<const WorkloadFile> file = {};

  RunSpec spec = {};  // as it was asked, with a workload file's defaults
  ServingLoad load = {};
  Training training = {};
  std::shared_ptr<const Service> service = {};

  // A workload fills these in.
  Count devices = 1;
  bool has_pattern = false;
  Precision precision = {};
  Layout asked_layout = {};  // its micro-batches may still follow the batch
};

Run parse_run(const RunSpec& spec, const Sources& sources, std::vector<std::string>& warnings);
// The stack that it names, or else the default for its phase.
std::string stack_named(const RunSpec& spec);

// Whether it names a server's load.
bool is_served(const RunSpec& spec);

// With --set's changes.
Model model_of(const RunSpec& spec, const Sources& sources);

// Every op that a run can be, and whether it runs a model rather than one operator.
std::vector<std::string> known_ops();
bool runs_model(std::string_view op);
bool is_collective(std::string_view op);

// The keys that this op takes. Throws InputError for an unknown op.
Fields fields_of(Run& run, const Settings* only = nullptr);

// Those that every op takes, and that a workload file may give defaults for.
Fields fields_of(Conditions& conditions);

// The keys of all the ops, and whether this is one.
const std::set<std::string, std::less<>>& run_keys();
bool is_run_key(std::string_view key);

}  // namespace tilesim
