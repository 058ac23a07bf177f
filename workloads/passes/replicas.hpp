// What data-parallel replicas do about their weights: gather them, sum their gradients, and update them.
#pragma once

#include "workloads/graph/memory_use.hpp"
#include "workloads/graph/sharded_step.hpp"
#include "workloads/stack/trainer.hpp"

namespace tilesim {

enum class Optimizer { adamw, sgd };
constexpr auto names_of(Optimizer /*unused*/) { return names("adamw", "sgd"); }

struct ReplicaRules {
  Layout layout;
  Count zero = 0;  // what is sharded: 1 the optimizer's state, 2 gradients too, 3 weights too
  Optimizer optimizer = Optimizer::adamw;
  DType weight_dtype = DType::bf16;  // in which they are held and gathered
  DType reduce_dtype = DType::bf16;
  DType gradient_dtype = DType::bf16;
  Trainer trainer;
};

// Of one chunk of a pipeline stage, or of a whole model.
class ReplicatedWeights {
 public:
  // It refers to the rules.
  ReplicatedWeights(const OpGraph& forward, const ReplicaRules& rules);

  // A pass with the collectives that run in it. `begins_step` and `ends_step` are of the first and last
  // micro-batch.
  OpGraph around_forward(OpGraph forward, bool begins_step) const;
  OpGraph around_backward(OpGraph backward, bool ends_step) const;
  // Whether those two make a difference.
  bool has_first_pass() const;
  bool has_last_pass() const;

  // What no pass hid of the gradients' sum. `tied` weights are also summed with the other end of the
  // pipeline.
  OpGraph reduction(double tied) const;
  // Clipping, the optimizer, and the gathering of new weights. One chunk of each stage `sums_norms`.
  OpGraph update(bool sums_norms) const;

  // Of the weights, their gradients and the optimizer's state.
  MemoryUse state() const;
  // The same of the whole layers that ZeRO holds while they run.
  MemoryUse gathered() const;

 private:
  // One repeat's weights, of those that the same devices hold.
  struct Bucket {
    const char* name;
    double parameters = 0;
    Bytes narrow;  // copies of them, for products in 8 bits or fewer
    Count devices = 1;
    Count stride = 1;
  };
  struct Layer {
    std::array<Bucket, 2> buckets;
    double repeats = 1;
  };
  enum class Exchange { gather, reduce };

  double share_of(const Bucket& bucket, Count from_stage) const;
  void add_collectives(std::vector<Operator>& ops, OpGraph& graph, const Layer& layer, Exchange exchange,
                       bool beside) const;
  OpGraph with_collectives(OpGraph graph, bool reversed, const std::vector<Exchange>& exchanges) const;
  void add_update(OpGraph& graph, const Layer& layer, bool norms) const;
  bool overlaps() const;

  const ReplicaRules& rules_;
  std::vector<Layer> layers_;  // one for each segment
  bool is_replicated_ = false;
};

}  // namespace tilesim
