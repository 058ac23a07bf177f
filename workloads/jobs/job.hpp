// One question for the simulator, in the vocabulary that flags, CSV columns and JSON keys share.
#pragma once

#include <optional>

#include <set>
#include "workloads/simulation/simulate_step.hpp"

namespace tilesim {

// The figures of a single operator. Each op uses some of them; 0 marks one that was not given.
struct OperatorKeys {
  Count m = 0, n = 0, k = 0;
  Count q_len = 0, kv_len = 0, heads = 0, kv_heads = 0, head_dim = 0;
  bool causal = true;
  bool absorbed = false;
  Count kv_lora_rank = 0, qk_nope_dim = 0, qk_rope_dim = 0, v_dim = 0;
  Count tokens = 0, hidden = 0, intermediate = 0, experts = 0, top_k = 0;
  Count rows = 0, cols = 0;
  Count bytes = 0;
  Count devices = 0;
  Sizes sizes{};  // of a SizedOperator, in the order of its keys
};

struct WorkloadFile;

// The op of a job that runs a workload file.
inline constexpr const char* kFileOp = "workload";

struct Job {
  std::string op;  // a measurement op: "gemm", "rmsnorm", "layer", "step"...
  OperatorKeys keys;
  Step step;  // an operator takes its batch, window and formats from here too
  Layout layout;
  std::optional<Model> model;
  Mapping pins;  // of a single operator
  Conditions conditions;
  std::shared_ptr<const WorkloadFile> file = {};

  // A workload fills these in for a model.
  Precision precision = {};
  Layout asked_layout = {};  // its micro-batches may still follow the batch
};

inline Count devices_of(const Job& job) {
  return job.model ? job.layout.devices() : std::max<Count>(1, job.keys.devices);
}

// Every op that a job can be, and whether it runs a model rather than one operator.
std::vector<std::string> known_ops();
bool runs_model(std::string_view op);
bool is_collective(std::string_view op);

// The keys that this op takes. Throws InputError for an unknown op.
Fields fields_of(Job& job);

// Adds the keys that pin a single operator's mapping.
void add_mapping_keys(Fields& fields, Job& job);

// The keys of all the ops, and whether this is one.
const std::set<std::string, std::less<>>& job_keys();
bool is_job_key(std::string_view key);

}  // namespace tilesim
