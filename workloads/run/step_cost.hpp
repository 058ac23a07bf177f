// The cost of a model's step for any batch, as a server's scheduler asks for it again and again.
#pragma once

#include "workloads/compile/kernel_cache.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

// Kernels are cached by shape, so a step whose tokens have been seen before compiles little but its
// attention. Each thread needs its own.
class StepCost {
 public:
  // The run's own batch is replaced by each that is asked for. Throws InputError unless it has a model.
  StepCost(Run run, Setup setup);

  Outcome operator()(std::vector<Sequences> batch);
  // The same for sequences that each check drafted tokens, and so need logits for all of them.
  Outcome verify(std::vector<Sequences> batch);
  // Of one send between two devices that lie `stride` apart, among `world`.
  Result send(Bytes bytes, Count stride, Count world) const;
  // That `operator()` would simulate.
  ShardedStep graphs(std::vector<Sequences> batch);

  const Run& run() const { return run_; }
  void forget_kernels() { kernels_ = {}; }

 private:
  Setup setup_;
  Run run_;
  KernelCache kernels_;
};

}  // namespace tilesim
