// A run made ready to simulate: its defaults filled in and its graphs built.
#pragma once

#include "workloads/run/headroom.hpp"
#include "workloads/run/run.hpp"
#include "workloads/run/setup.hpp"
#include "workloads/run/simulate_step.hpp"
#include "workloads/run/step_sharding.hpp"

namespace tilesim {

struct TrainingStep;

class Workload {
 public:
  // A pipeline whose micro-batches are left open is simulated here, to choose their number.
  Workload(Run run, const Setup& setup);

  // The device and stack may differ from the constructor's in their fitted parameters. With `hold_mappings`,
  // GEMMs keep the mappings of the last run.
  Outcome simulate(const Device& device, const Stack& stack, bool hold_mappings = false,
                   Progress progress = {});

  Capacity capacity(const Hardware& hardware, const Stack& stack) const;

  const Run& run() const { return run_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // The one among them, if any, that says why no engine would load it.
  const std::string& refusal() const { return refusal_; }

  // One simulation, which stands for `weight` steps.
  struct Pass {
    ShardedStep step;
    double weight = 1;
    std::vector<Choices> choices = {};
  };
  const std::vector<Pass>& passes() const { return passes_; }

 private:
  void build_operator(const Setup& setup);
  void open_file(const Setup& setup);
  void settle_model(const Hardware& hardware);
  void settle_layout();
  void ignore_training_keys();
  void shard_passes(const Stack& stack);
  void choose_micro_batches(const Setup& setup);
  void check_pins() const;
  std::vector<const OpGraph*> graphs() const;
  bool one_graph_holds_all(const Stack& stack) const;

  Run run_;
  std::vector<Pass> passes_;
  std::shared_ptr<const TrainingStep> training_;  // in place of them
  std::vector<std::string> warnings_;
  std::string refusal_;
};

// The memory that the runtime keeps for itself.
Bytes reserve_of(const Run& run, const Hardware& hardware, const Stack& stack);

// Of a workload's own run, if that has a model. It refers to all three.
Headroom headroom_of(const Run& run, const Hardware& hardware, const Stack& stack);

}  // namespace tilesim
